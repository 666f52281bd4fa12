#include "cli/input/load_costs.h"

#include <fnmatch.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_strings.h>

#include "base/load_costs.h"
#include "cli/input/source.h"
#include "model/packages.h"
#include "model/schema.h"

#define LINK_TARGET "/memfd:" MT_LOAD_COSTS_FILE " "

enum { LONGEST_BYTES = 16 << 20 };

static char *read_record(apr_pool_t *pool, int64_t pid)
{
    char *text = NULL;
    glob_t files = {0};
    (void)glob(apr_psprintf(pool, "/proc/%" APR_INT64_T_FMT "/fd/*", pid), 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc && !text; i++) {
        char target[sizeof LINK_TARGET] = "";
        mt_source_content content;
        if (readlink(files.gl_pathv[i], target, sizeof target - 1) > 0 &&
            !strcmp(target, LINK_TARGET) &&
            !mt_source_read(pool, &(mt_source_options){0}, files.gl_pathv[i], LONGEST_BYTES,
                            &content)) {
            text = apr_pstrdup(pool, content.bytes);
        }
    }
    globfree(&files);
    return text;
}

/* RubyGems builds a gem's library in "extensions/PLATFORM/ABI/NAME-VERSION", outside its folder. */
static const char *path_in_gem(apr_pool_t *pool, const char *path)
{
    if (fnmatch("*/extensions/*-linux*/[0-9]*/*-[0-9]*/*", path, 0)) {
        return path;
    }
    const char *platform = strstr(path, "/extensions/") + strlen("/extensions/");
    return apr_pstrcat(pool, "/gems", strchr(strchr(platform, '/') + 1, '/'), NULL);
}

static void add_file(mt_list *costs, const char *path, int64_t bytes)
{
    mt_package package = mt_package_of(&(mt_code_place){.source = path}, NULL, costs->pool);
    mt_load_cost added = {package.name, package.kind ? package.kind : "package", bytes};
    if (package.rank == MT_PLATFORM_CODE || !package.name) {
        added.name = package.rank == MT_PLATFORM_CODE ? "[standard library]" : "[application]";
        added.kind = "code";
    }
    MT_EACH (mt_load_cost, cost, costs) {
        if (!strcmp(cost->name, added.name)) {
            cost->bytes += bytes;
            return;
        }
    }
    APR_ARRAY_PUSH(costs, mt_load_cost) = added;
}

mt_list *mt_load_costs_read(apr_pool_t *pool, int64_t pid)
{
    const int64_t most = (int64_t)1 << 38; /* so that no sum of what a worker writes overflows */
    char *rest = read_record(pool, pid), *path = NULL;
    mt_list *costs = rest ? apr_array_make(pool, 1, sizeof(mt_load_cost)) : NULL;
    for (char *line; costs && (line = apr_strtok(NULL, "\n", &rest));) {
        int64_t bytes = strtoll(line, &path, 10);
        if (*path == ' ' && bytes > -most && bytes < most) {
            add_file(costs, path_in_gem(pool, path + 1), bytes);
        }
    }
    mt_list_sort_down(costs, offsetof(mt_load_cost, bytes));
    return costs;
}
