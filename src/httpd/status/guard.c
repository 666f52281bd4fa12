#include "httpd/status/guard.h"

#include <ap_expr.h>
#include <apr_hash.h>
#include <util_cfgtree.h>

#include "base/hints.h"

/* The core keeps SetHandler's argument as an expression, which points to its line's file name. No
 * .htaccess file can share that pointer. */
typedef struct {
    const char *file;
    intptr_t number;
} line_key;

static apr_hash_t *lines;
static const char *page_path;

static void find_lines(const ap_directive_t *line, apr_pool_t *pool)
{
    for (; line; line = line->next) {
        const char *arguments = line->args;
        if (!strcasecmp(line->directive, "SetHandler") &&
            !strcasecmp(ap_getword_conf(pool, &arguments), MT_STATUS_HANDLER)) {
            const line_key key = {line->filename, line->line_num};
            apr_hash_set(lines, apr_pmemdup(pool, &key, sizeof key), sizeof key, line);
            if (!page_path && line->parent && !strcasecmp(line->parent->directive, "<Location")) {
                arguments = ap_getword(pool, &(const char *){line->parent->args}, '>');
                const char *path = ap_getword_conf(pool, &arguments);
                page_path = *path == '/' ? path : NULL;
            }
        }
        find_lines(line->first_child, pool);
    }
}

int mt_status_guard_start(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s)
{
    lines = apr_hash_make(pconf);
    page_path = NULL;
    find_lines(ap_conftree, pconf);
    return OK;
}

MT_HOT bool mt_is_status_page(const request_rec *r)
{
    const core_dir_config *core = ap_get_core_module_config(r->per_dir_config);
    const ap_expr_info_t *handler = core->expr_handler;
    return handler && apr_hash_get(lines, &(line_key){handler->filename, handler->line_number},
                                   sizeof(line_key));
}

const char *mt_status_page_path(void)
{
    return page_path;
}

/* Browsers send Sec-Fetch-Site only to HTTPS and localhost, and Origin with every POST. A client
 * that sends neither is not a browser. */
bool mt_is_cross_site(const request_rec *r)
{
    const char *site = apr_table_get(r->headers_in, "Sec-Fetch-Site");
    const char *origin = apr_table_get(r->headers_in, "Origin");
    if (site && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0) {
        return true;
    }
    if (site || !origin) {
        return false;
    }
    const char *host = apr_table_get(r->headers_in, "Host"), *authority = strstr(origin, "://");
    return !host || !authority || strcasecmp(authority + strlen("://"), host) != 0;
}
