#include "httpd/settings.h"

enum { DEFAULT_WINDOW = 4 * 3600, DEFAULT_ROUTES = 1024 };

mt_settings mt_global;

int mt_settings_restore(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp)
{
    mt_global = (mt_settings){
        .window_seconds = DEFAULT_WINDOW, .max_routes = DEFAULT_ROUTES, .intercept = true};
    return OK;
}

void *mt_scope_create(apr_pool_t *pool, char *path)
{
    return apr_pcalloc(pool, sizeof(mt_scope));
}

void *mt_scope_merge(apr_pool_t *pool, void *outer, void *inner)
{
    const mt_scope *base = outer, *own = inner;
    mt_scope *merged = apr_palloc(pool, sizeof *merged);
#define MERGE(member) merged->member = own->member ? own->member : base->member
    for (int name = 0; name < MT_SWITCHES; name++) {
        MERGE(switches[name]);
    }
    MERGE(route);
    MERGE(route_query);
    MERGE(greedy_bytes);
    MERGE(profile);
#undef MERGE
    return merged;
}
