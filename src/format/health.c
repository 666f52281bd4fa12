#include "format/health.h"

#include "format/json.h"

void mt_health_write(const mt_output *out, const mt_snapshot *snapshot)
{
    static const char *const shown[] = {
        "verdict",    "summary",   "time",       "requests",   "growing_routes",       "children",
        "anon_bytes", "pss_bytes", "live_bytes", "kept_bytes", "child_max_anon_bytes", "deaths",
        "probes",     "gauges"};
    const mt_schema *schema = mt_field_named(&mt_snapshot_schema, "server")->schema;
    json_t *server = mt_json_from_struct(schema, &snapshot->server);
    json_t *health = json_pack("{sI}", "format", (json_int_t)snapshot->format);
    for (size_t i = 0; i < MT_COUNT_OF(shown); i++) {
        json_object_set(health, shown[i], json_object_get(server, shown[i]));
    }
    json_object_set_new(health, "parent_verdict",
                        json_string(mt_verdict_names[snapshot->parent.verdict]));
    json_decref(server);
    mt_json_put(out, health);
    mt_puts(out, "\n");
}
