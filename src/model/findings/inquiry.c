#include "model/findings/inquiry.h"

#include <string.h>

#include "model/route.h"
#include "model/view.h"

mt_finding *mt_add_finding(const mt_inquiry *inquiry, const char *kind, const char *text)
{
    mt_finding *finding =
        mt_list_add(inquiry->pool, &inquiry->snapshot->findings, &mt_finding_schema);
    finding->kind = kind;
    finding->text = text;
    return finding;
}

const char *mt_route_subject(const mt_inquiry *inquiry, const mt_route *route)
{
    if (!strcmp(route->route, MT_ROUTE_OTHER)) {
        return "The row " MT_ROUTE_OTHER;
    }
    const char *title = mt_route_title(inquiry->pool, route);
    return inquiry->has_many_vhosts ? MT_SAY("%s on %s", title, route->vhost) : title;
}

mt_inquiry mt_inquiry_open(mt_snapshot *snapshot, apr_pool_t *pool)
{
    mt_inquiry inquiry = {snapshot, pool, NULL, mt_routes_span_vhosts(snapshot->routes)};
    mt_list *suspects = apr_array_make(pool, 1, sizeof(mt_route));
    MT_EACH (const mt_route, route, snapshot->routes) {
        if (route->verdict != MT_OK && route->verdict != MT_EXTERNAL) {
            APR_ARRAY_PUSH(suspects, mt_route) = *route;
        }
    }
    inquiry.suspects = mt_view_apply(&(mt_view){0}, pool, suspects);
    return inquiry;
}
