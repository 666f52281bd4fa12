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

void mt_rank_findings(const mt_inquiry *inquiry, int first)
{
    const mt_list *findings = inquiry->snapshot->findings;
    for (int i = first + 1; i < mt_length(findings); i++) {
        mt_finding *all = (mt_finding *)findings->elts, moving = all[i];
        int place = i;
        for (; place > first && all[place - 1].bytes < moving.bytes; place--) {
            all[place] = all[place - 1];
        }
        all[place] = moving;
    }
}

const mt_backend *mt_backend_named(const mt_inquiry *inquiry, const char *name)
{
    MT_EACH (const mt_backend, backend, inquiry->snapshot->backends) {
        if (name && !strcmp(backend->name, name)) {
            return backend;
        }
    }
    return NULL;
}

int64_t mt_concurrency_of(const mt_inquiry *inquiry, const char *backend)
{
    const mt_backend *named = mt_backend_named(inquiry, backend);
    return named ? named->sizing.concurrency : inquiry->snapshot->sizing.concurrency;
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
    return (mt_inquiry){snapshot, pool, mt_troubled_routes(pool, snapshot->routes, 0),
                        mt_routes_span_vhosts(snapshot->routes)};
}
