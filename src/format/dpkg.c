#include "format/dpkg.h"

#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

/* A package may list a file of /usr/lib under /lib. */
static const char *without_usr(const char *path)
{
    return strncmp(path, "/usr/", strlen("/usr/")) ? path : path + strlen("/usr");
}

static bool is_listed(const char *list, const char *path)
{
    FILE *file = fopen(list, "re");
    char line[PATH_MAX + 1];
    bool is_found = false;
    while (file && !is_found && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        is_found = !strcmp(without_usr(line), without_usr(path));
    }
    if (file) {
        fclose(file);
    }
    return is_found;
}

/* Not by dpkg-query, which a web server's user may have no right to run. */
const char *mt_dpkg_owner(apr_pool_t *pool, const char *path)
{
    char real[PATH_MAX];
    glob_t lists;
    if (!realpath(path, real) || glob("/var/lib/dpkg/info/*.list", GLOB_NOSORT, NULL, &lists)) {
        return NULL;
    }
    char *owner = NULL;
    for (size_t i = 0; i < lists.gl_pathc && !owner; i++) {
        if (is_listed(lists.gl_pathv[i], real)) {
            const char *name = apr_filepath_name_get(lists.gl_pathv[i]);
            owner = apr_pstrndup(pool, name, strlen(name) - strlen(".list"));
            owner[strcspn(owner, ":")] = '\0'; /* the architecture */
        }
    }
    globfree(&lists);
    return owner;
}
