#include "format/health.h"

#include "format/json.h"
#include "model/culprits.h"
#include "model/route.h"

/* Those members of `object` that `names` lists, up to its NULL. */
static json_t *part_of(const mt_schema *schema, const void *object, const char *const *names)
{
    json_t *part = json_object();
    for (; *names; names++) {
        json_object_set_new(part, *names,
                            mt_json_from_field(mt_field_named(schema, *names), object));
    }
    return part;
}

/* That of the most urgent leak or spike that has one. */
static json_t *first_culprit(apr_pool_t *pool, const mt_snapshot *snapshot)
{
    static const char *const shown[] = {"location", "function", "package", "kind",
                                        "bytes",    "holder",   NULL};
    MT_EACH (const mt_finding, finding, snapshot->findings) {
        const mt_route *route = mt_route_find(snapshot->routes, finding->route_id);
        const mt_culprit *culprit =
            route ? mt_first_culprit(route, route->verdict == MT_SPIKE ? MT_AT_PEAK : MT_KEPT)
                  : NULL;
        if (culprit && route->verdict >= MT_SPIKE) {
            json_t *part = part_of(&mt_culprit_schema, culprit, shown);
            json_object_set_new(part, "route", json_string(mt_route_title(pool, route)));
            return part;
        }
    }
    return json_null();
}

static json_t *backends(const mt_snapshot *snapshot)
{
    static const char *const shown[] = {"name", "kind", "agent", "anon_bytes", "deaths", NULL};
    json_t *list = json_array();
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        json_array_append_new(list, part_of(&mt_backend_schema, backend, shown));
    }
    return list;
}

void mt_health_write(const mt_output *out, const mt_snapshot *snapshot)
{
    static const char *const shown[] = {
        "verdict",    "summary",   "time",       "requests",   "growing_routes",       "children",
        "anon_bytes", "pss_bytes", "live_bytes", "kept_bytes", "child_max_anon_bytes", "deaths",
        "retired",    "probes",    "gauges",     NULL};
    const mt_schema *schema = mt_field_named(&mt_snapshot_schema, "server")->schema;
    json_t *health = json_pack("{sI}", "format", (json_int_t)snapshot->format);
    json_t *server = part_of(schema, &snapshot->server, shown);
    json_object_update(health, server);
    json_decref(server);
    json_object_set_new(health, "parent_verdict",
                        json_string(mt_verdict_names[snapshot->parent.verdict]));
    const mt_run *previous =
        mt_length(snapshot->previous_runs) ? mt_list_item(snapshot->previous_runs, 0) : NULL;
    json_object_set_new(health, "previous_run_ended",
                        previous ? json_string(mt_ending_names[previous->ended]) : json_null());
    json_object_set_new(health, "culprit", first_culprit(out->pool, snapshot));
    json_object_set_new(health, "backends", backends(snapshot));
    mt_json_put(out, health);
    mt_puts(out, "\n");
}
