#include "cli/profiles/resolve.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>
#include <apr_thread_proc.h>

#include "cli/command.h"
#include "format/symbols.h"
#include "model/profile_groups.h"

/* Lines are not worth asking for in a binary that holds less than this share of the total. */
static const double NOTEWORTHY_SHARE = 0.02;

typedef struct {
    const mt_binary *binary;
    const mt_symbols *symbols; /* or NULL, and a problem */
    const char *problem;
    int64_t unresolved[MT_AMOUNT_COUNT]; /* of the sites whose culprit is here and has no line */
} binary_state;

typedef struct {
    mt_profile *result;
    const apr_array_header_t *folders;
    apr_array_header_t *states; /* of binary_state *, in the order met */
    apr_hash_t *state_index, *resolved_frames;
} resolver;

static binary_state *state_of(resolver *self, const mt_binary *binary)
{
    binary_state *state = apr_hash_get(self->state_index, binary, sizeof *binary);
    if (!state) {
        state = apr_pcalloc(self->result->pool, sizeof *state);
        state->binary = binary;
        state->symbols =
            mt_symbols_open(self->result->pool, binary, self->folders, &state->problem);
        apr_hash_set(self->state_index, binary, sizeof *binary, state);
        APR_ARRAY_PUSH(self->states, binary_state *) = state;
    }
    return state;
}

static const apr_array_header_t *resolve_frame(resolver *self, const mt_frame *frame)
{
    apr_array_header_t *frames = apr_hash_get(self->resolved_frames, frame, sizeof *frame);
    if (frames) {
        return frames;
    }
    frames = apr_array_make(self->result->pool, 1, sizeof(mt_frame *));
    apr_hash_set(self->resolved_frames, frame, sizeof *frame, frames);
    const mt_symbols *symbols =
        frame->binary && !frame->file ? state_of(self, frame->binary)->symbols : NULL;
    if (!symbols) {
        APR_ARRAY_PUSH(frames, const mt_frame *) = frame;
        return frames;
    }
    const apr_array_header_t *found = mt_symbols_resolve(symbols, frame);
    for (int i = 0; i < found->nelts; i++) {
        APR_ARRAY_PUSH(frames, const mt_frame *) =
            mt_profile_frame(self->result, &APR_ARRAY_IDX(found, i, mt_frame));
    }
    return frames;
}

static void resolve_site(resolver *self, const mt_site *site)
{
    mt_site resolved;
    mt_site_copy(&resolved, site);
    resolved.depth = 0;
    for (int i = 0; i < site->depth; i++) {
        const apr_array_header_t *frames = resolve_frame(self, site->frames[i]);
        for (int j = 0; j < frames->nelts && resolved.depth < MT_PROFILE_DEPTH; j++) {
            resolved.frames[resolved.depth++] = APR_ARRAY_IDX(frames, j, const mt_frame *);
        }
    }
    mt_profile_add(self->result, &resolved);
    const mt_frame *culprit = mt_site_culprit(&resolved);
    if (culprit && culprit->binary && !culprit->file) {
        mt_amounts_add(state_of(self, culprit->binary)->unresolved, site->amounts);
    }
}

/* The Debian package that installed `path`, or NULL. */
static const char *package_of(apr_pool_t *pool, const char *path)
{
    char real[PATH_MAX], answer[PATH_MAX] = "";
    if (!realpath(path, real)) {
        return NULL;
    }
    /* A package may list a file of /usr/lib under /lib. */
    const char *tail = strncmp(real, "/usr/", strlen("/usr/")) ? real : real + strlen("/usr");
    const char *const command[] = {"dpkg-query", "--search", real, tail, NULL};
    apr_procattr_t *attributes = NULL;
    apr_proc_t process;
    if (apr_procattr_create(&attributes, pool) ||
        apr_procattr_io_set(attributes, APR_NO_PIPE, APR_FULL_BLOCK, APR_FULL_BLOCK) ||
        apr_procattr_cmdtype_set(attributes, APR_PROGRAM_PATH) ||
        apr_procattr_error_check_set(attributes, true) ||
        apr_proc_create(&process, command[0], command, NULL, attributes, pool)) {
        return NULL;
    }
    apr_file_gets(answer, sizeof answer, process.out);
    apr_file_close(process.out);
    apr_proc_wait(&process, NULL, NULL, APR_WAIT);
    size_t length = strcspn(answer, ":, ");
    return answer[length] == ':' ? apr_pstrndup(pool, answer, length) : NULL;
}

static bool is_noteworthy(const binary_state *state, const int64_t totals[MT_AMOUNT_COUNT],
                          mt_amount amount)
{
    return (double)mt_magnitude(state->unresolved[amount]) >
           NOTEWORTHY_SHARE * (double)mt_magnitude(totals[amount]);
}

static void explain(apr_pool_t *pool, const binary_state *state)
{
    const char *path = state->binary->path;
    if (!state->symbols) {
        mt_warn("%s %s: run 'memtrack save' on the server, or see --symbols", path, state->problem);
        return;
    }
    const char *package = package_of(pool, mt_symbols_path(state->symbols));
    if (package) {
        mt_warn("%s has no line numbers: install %s-dbgsym (or %s-dbg)", path, package, package);
    }
    else {
        mt_warn("%s has no line numbers: install its debug package, or build it with -g", path);
    }
}

mt_profile *mt_resolve_profile(const mt_profile *profile, const apr_array_header_t *folders)
{
    apr_pool_t *pool = profile->pool;
    resolver self = {mt_profile_like(profile), folders, apr_array_make(pool, 1, sizeof(void *)),
                     apr_hash_make(pool), apr_hash_make(pool)};
    for (int i = 0; i < profile->sites->nelts; i++) {
        resolve_site(&self, mt_profile_site(profile, i));
    }
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    for (int i = 0; i < self.states->nelts; i++) {
        const binary_state *state = APR_ARRAY_IDX(self.states, i, binary_state *);
        if (is_noteworthy(state, totals, MT_ALLOCATED_BYTES) ||
            is_noteworthy(state, totals, MT_RETAINED_BYTES) ||
            is_noteworthy(state, totals, MT_CPU_MICROS)) {
            explain(pool, state);
        }
    }
    return self.result;
}
