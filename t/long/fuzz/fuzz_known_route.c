#include "harness.h"

#include "model/known_routes.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    char route[MT_ROUTE_SIZE], name[MT_ROUTE_SIZE], *query = strchr(text, '?');
    if (query) {
        *query++ = '\0';
        mt_route_from_path(route, text, false, NULL, NULL);
        if (mt_known_route(name, route, query)) {
            mt_route_rename(route, name);
            assert(is_printable(route) && strlen(route) < sizeof route);
        }
    }
}
