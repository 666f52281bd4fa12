#include "agent/php/pool.h"

#include <errno.h>
#include <glob.h>

#include <build-defs.h>
#include <php.h>
#include <zend_ini_scanner.h>

#include "base/wire.h"

/* php-fpm writes its titles over its own name. */
static const char MASTER_TITLE[] = "php-fpm: master process (";
static const char WORKER_TITLE[] = "php-fpm: pool ";

enum { MOST_INCLUDE_DEPTH = 5 }; /* php-fpm's own limit */

typedef struct pool {
    char name[MT_WIRE_NAME_SIZE];
    int max_children;
    struct pool *next;
} pool;

static pool *pools; /* the latest setting first, since that is the one that counts */
static char *master_title;

typedef struct {
    char section[MT_WIRE_NAME_SIZE];
    char include[PATH_MAX]; /* what the line just read names, or empty */
} reading;

static void take_line(zval *key, zval *value, zval *index, int type, void *context)
{
    reading *state = context;
    if (type == ZEND_INI_PARSER_SECTION) {
        strlcpy(state->section, Z_STRVAL_P(key), sizeof state->section);
    }
    if (type != ZEND_INI_PARSER_ENTRY || !value || Z_TYPE_P(value) != IS_STRING) {
        return;
    }
    const char *text = Z_STRVAL_P(value);
    pool *new;
    if (!strcmp(Z_STRVAL_P(key), "include")) {
        strlcpy(state->include, *text == '/' ? "" : PHP_PREFIX "/", sizeof state->include);
        strlcat(state->include, text, sizeof state->include);
    }
    else if (!strcasecmp(Z_STRVAL_P(key), "pm.max_children") && (new = malloc(sizeof *new))) {
        *new = (pool){.max_children = (int)strtol(text, NULL, 10), .next = pools};
        memcpy(new->name, state->section, sizeof new->name);
        pools = new;
    }
}

/* Line by line with PHP's parser, as php-fpm does, so that quotes and ${VARIABLES} mean the same.
 */
static void read_file(const char *path, reading *state, int depth) /* NOLINT(misc-no-recursion) */
{
    FILE *file = depth <= MOST_INCLUDE_DEPTH ? fopen(path, "re") : NULL;
    char *line = NULL;
    size_t size = 0;
    while (file && getline(&line, &size, file) > 0) {
        glob_t found = {0};
        state->include[0] = '\0';
        zend_parse_ini_string(line, true, ZEND_INI_SCANNER_NORMAL, take_line, state);
        if (state->include[0] && !glob(state->include, 0, NULL, &found)) {
            for (size_t i = 0; i < found.gl_pathc; i++) {
                read_file(found.gl_pathv[i], state, depth + 1);
            }
        }
        globfree(&found);
    }
    free(line);
    if (file) {
        (void)fclose(file);
    }
}

static const char *title_after(const char *start)
{
    const char *title = program_invocation_name;
    return strncmp(title, start, strlen(start)) ? NULL : title + strlen(start);
}

bool mt_fpm_is_master(void)
{
    return title_after(MASTER_TITLE) != NULL;
}

void mt_fpm_read_pools(void)
{
    static bool is_read;
    const char *rest = is_read ? NULL : title_after(MASTER_TITLE);
    const char *end = rest ? strrchr(rest, ')') : NULL;
    char *path = end ? strndup(rest, (size_t)(end - rest)) : NULL;
    if (path) {
        is_read = true;
        master_title = strdup(program_invocation_name);
        read_file(path, &(reading){0}, 0);
        free(path);
    }
}

const char *mt_fpm_pool_name(void)
{
    const char *name = title_after(WORKER_TITLE);
    return name ? name : "php-fpm";
}

const char *mt_fpm_master_title(void)
{
    return master_title ? master_title : "";
}

int mt_fpm_max_children(const char *pool_name)
{
    for (const pool *each = pools; each; each = each->next) {
        if (!strncasecmp(each->name, pool_name, sizeof each->name - 1)) {
            return each->max_children;
        }
    }
    return 0;
}
