#include "cli/command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_strings.h>

#include "model/human.h"

typedef struct {
    FILE *file;
    const char *path;
    const char *draft; /* renamed to `path` once complete; NULL when writing in place */
} destination;

apr_array_header_t *mt_parse_arguments(apr_pool_t *pool, const struct argp *argp, int argc,
                                       char **argv, void *input, int least, int most)
{
    int first = argc;
    argp_parse(argp, argc, argv, 0, &first, input);
    if (argc - first < least) {
        mt_fail("missing argument; try '%s --help'", argv[0]);
    }
    if (argc - first > most) {
        mt_fail("unexpected argument '%s'; try '%s --help'", argv[first + most], argv[0]);
    }
    apr_array_header_t *arguments = apr_array_make(pool, argc, sizeof(const char *));
    for (int i = first; i < argc; i++) {
        APR_ARRAY_PUSH(arguments, const char *) = argv[i];
    }
    return arguments;
}

static int64_t number_option(const char *option, const char *text,
                             bool (*parse)(const char *, int64_t *), const char *syntax)
{
    int64_t value = 0;
    if (!parse(text, &value)) {
        mt_fail("%s takes %s, not '%s'", option, syntax, text);
    }
    return value;
}

int64_t mt_count_option(const char *option, const char *text)
{
    return number_option(option, text, mt_parse_count, "a whole number");
}

int64_t mt_size_option(const char *option, const char *text)
{
    return number_option(option, text, mt_parse_size, MT_SIZE_SYNTAX);
}

int64_t mt_duration_option(const char *option, const char *text)
{
    return number_option(option, text, mt_parse_duration, MT_DURATION_SYNTAX);
}

int mt_choice_option(const char *option, const char *text, const char *const *choices)
{
    apr_pool_t *pool = NULL;
    apr_pool_create(&pool, NULL);
    const char *list = choices[0];
    for (int i = 0; choices[i]; i++) {
        if (!strcasecmp(text, choices[i])) {
            apr_pool_destroy(pool);
            return i;
        }
        if (i > 0) {
            list = apr_pstrcat(pool, list, choices[i + 1] ? ", " : " or ", choices[i], NULL);
        }
    }
    mt_fail("%s takes %s, not '%s'", option, list, text);
}

static void write_to_destination(void *target, const char *bytes, size_t length)
{
    (void)fwrite(bytes, 1, length, ((destination *)target)->file);
}

static apr_status_t remove_draft(void *draft)
{
    unlink(draft);
    return APR_SUCCESS;
}

mt_output mt_open_output(apr_pool_t *pool, const char *path)
{
    destination *self = apr_palloc(pool, sizeof *self);
    *self = (destination){stdout, "standard output", NULL};
    if (path && strcmp(path, "-") != 0) {
        struct stat existing;
        bool exists = lstat(path, &existing) == 0;
        self->path = path;
        if (!exists || S_ISREG(existing.st_mode)) {
            self->draft = apr_psprintf(pool, "%s.%d.tmp", path, (int)getpid());
        }
        self->file = self->draft ? fopen(self->draft, "wxe") : fopen(path, "we");
        if (!self->file) {
            mt_fail("cannot write %s: %s", path, strerror(errno));
        }
        if (self->draft) {
            apr_pool_cleanup_register(pool, self->draft, remove_draft, apr_pool_cleanup_null);
        }
        if (self->draft && exists) {
            fchmod(fileno(self->file), existing.st_mode & ACCESSPERMS);
        }
    }
    return (mt_output){write_to_destination, self, pool};
}

void mt_close_output(const mt_output *out)
{
    const destination *self = out->target;
    if (fflush(self->file) || ferror(self->file) || (self->file != stdout && fclose(self->file)) ||
        (self->draft && rename(self->draft, self->path))) {
        mt_fail("cannot write %s: %s", self->path, strerror(errno));
    }
}
