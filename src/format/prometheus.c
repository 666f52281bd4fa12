#include "format/prometheus.h"

#include <apr_hash.h>
#include <apr_strings.h>

#include "format/metrics.h"
#include "format/prometheus_routes.h"
#include "model/schema.h"

#define AT(member) offsetof(mt_snapshot, member)
static const mt_metric server_figures[] = {
    {"requests_total", "counter", "Requests recorded", AT(server.requests)},
    {"deaths_total", "counter", "Children and backends' workers that were killed or crashed",
     AT(server.deaths)},
    {"retired_total", "counter", "Workers that MemTrackRetire has ended", AT(server.retired)},
    {"displaced_routes_total", "counter", "Routes that lost their row to another",
     AT(server.displaced_routes)},
    {"app_reports_refused_total", "counter", "Malformed or oversized Memtrack-Report headers",
     AT(server.app_reports_refused)},
    {"dropped_messages_total", "counter", "Log lines and samples that never reached the collector",
     AT(server.dropped_messages)},
    {"dropped_log_lines_total", "counter", "Log lines that the collector could not write",
     AT(server.dropped_log_lines)},
    {"agent_messages_refused_total", "counter", "Messages from agents that were refused",
     AT(server.agent_messages_refused)},
    {"routes", "gauge", "Rows in the table", AT(server.routes)},
    {"growing_routes", "gauge", "Routes whose verdict is growing", AT(server.growing_routes)},
    {"children", "gauge", "Children, old generations included", AT(server.children)},
    {"anon_bytes", "gauge", "Anonymous resident memory, summed over children",
     AT(server.anon_bytes)},
    {"pss_bytes", "gauge", "Proportional set size, summed over children", AT(server.pss_bytes)},
    {"live_bytes", "gauge", "Memory that routes, running requests and background work hold",
     AT(server.live_bytes)},
    {"kept_bytes", "gauge", "Memory that routes keep", AT(server.kept_bytes)},
    {"child_max_anon_bytes", "gauge", "Anonymous resident memory of the largest child",
     AT(server.child_max_anon_bytes)},
    {"parent_anon_bytes", "gauge", "Anonymous resident memory of the parent",
     AT(parent.anon_bytes)},
    {"parent_reload_growth_bytes", "gauge", "What the parent gains at a reload",
     AT(parent.growth_bytes_per_reload)},
    {"limit_bytes", "gauge", "Memory of the machine or cgroup", AT(sizing.limit_bytes)},
    {"max_request_workers", "gauge", "MaxRequestWorkers", AT(sizing.max_request_workers)},
    {"room_bytes", "gauge", "httpd's share of the memory, in one plan with the backends",
     AT(sizing.room_bytes)},
    {"planned_child_bytes", "gauge", "The size to plan for, of one child", AT(sizing.child_bytes)},
    {"workers_that_fit", "gauge", "Workers that fit in httpd's share",
     AT(sizing.workers_that_fit)}};
#undef AT

/* A series for each choice, of which the present one is 1. */
static void write_state(const mt_output *out, const char *name, const char *prefix,
                        const char *const *choices, int state)
{
    for (int i = 0; choices[i]; i++) {
        mt_printf(out, "memtrack_%s{%s=\"%s\"} %d\n", name, prefix, choices[i], i == state);
    }
}

static void write_server(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_server *server = &snapshot->server;
    mt_metric_describe(out, "info", "gauge", "The module's version and the MPM");
    mt_printf(out, "memtrack_info{%s,%s} 1\n",
              mt_metric_label(out->pool, "version", server->version),
              mt_metric_label(out->pool, "mpm", server->mpm));
    mt_metric_describe(out, "verdict", "gauge", "1 for the server's verdict");
    write_state(out, "verdict", "verdict", mt_verdict_names, (int)server->verdict);
    mt_metric_describe(out, "parent_growing", "gauge", "1 if the parent grows at each reload");
    mt_metric_number(out, "parent_growing", "", snapshot->parent.verdict == MT_GROWING);
    mt_metric_describe(out, "previous_run_killed", "gauge",
                       "1 if the run before this one was killed, 0 if it was stopped");
    if (mt_length(snapshot->previous_runs)) {
        mt_metric_number(out, "previous_run_killed", "",
                         APR_ARRAY_IDX(snapshot->previous_runs, 0, mt_run).ended == MT_KILLED);
    }
    mt_metric_describe(out, "probe_state", "gauge", "1 for each probe's state");
    for (const mt_field *probe = mt_probes_schema.fields; probe->name; probe++) {
        write_state(out, "probe_state", apr_psprintf(out->pool, "probe=\"%s\",state", probe->name),
                    probe->choices, MT_MEMBER(int, &server->probes, probe));
    }
    for (size_t i = 0; i < MT_COUNT_OF(server_figures); i++) {
        const mt_metric *each = &server_figures[i];
        mt_metric_describe(out, each->name, each->type, each->help);
        mt_metric_number(out, each->name, "", MT_MEMBER(int64_t, snapshot, each));
    }
    mt_metric_describe(out, "published_value", "gauge", "A gauge that another module published");
    mt_metric_gauges(out, "published_value", "", server->gauges);
}

/* Two backends can have one name, and no two series may have the same labels. */
static const char *backend_labels(apr_pool_t *pool, const mt_backend *backend, apr_hash_t *seen)
{
    const char *labels = NULL;
    for (int number = 1; !labels || apr_hash_get(seen, labels, APR_HASH_KEY_STRING); number++) {
        const char *name =
            number == 1 ? backend->name : apr_psprintf(pool, "%s (%d)", backend->name, number);
        labels = apr_pstrcat(pool, mt_metric_label(pool, "backend", name), ",",
                             mt_metric_label(pool, "kind", backend->kind), NULL);
    }
    apr_hash_set(seen, labels, APR_HASH_KEY_STRING, backend);
    return labels;
}

static void write_backends(const mt_output *out, const mt_list *backends)
{
    static const mt_metric figures[] = {
        {"backend_agent", "gauge", "1 if the backend's workers have an agent", 0},
        {"backend_workers", "gauge", "Its workers", 0},
        {"backend_anon_bytes", "gauge", "Anonymous resident memory, summed over its workers", 0},
        {"backend_worker_max_anon_bytes", "gauge", "The same of its largest worker", 0},
        {"backend_deaths_total", "counter", "Its workers that were killed or crashed", 0},
        {"backend_max_workers", "gauge", "The most workers that its own setting allows", 0},
        {"backend_workers_that_fit", "gauge", "Workers that fit in its share", 0},
        {"backend_room_bytes", "gauge", "Its share of the memory", 0},
        {"backend_planned_worker_bytes", "gauge", "The size to plan for, of one worker", 0},
        {"backend_limit_bytes", "gauge", "Memory of the machine or its cgroup", 0}};
    for (size_t i = 0; i < MT_COUNT_OF(figures); i++) {
        apr_hash_t *seen = apr_hash_make(out->pool);
        mt_metric_describe(out, figures[i].name, figures[i].type, figures[i].help);
        MT_EACH (const mt_backend, backend, backends) {
            int workers = mt_length(backend->workers);
            const int64_t values[MT_COUNT_OF(figures)] = {
                backend->agent,
                backend->notice ? MT_ABSENT : workers,
                backend->anon_bytes,
                workers ? APR_ARRAY_IDX(backend->workers, 0, mt_child).anon_bytes : MT_ABSENT,
                backend->deaths,
                backend->sizing.max_workers,
                backend->sizing.workers_that_fit,
                backend->sizing.room_bytes,
                backend->sizing.worker_bytes,
                backend->sizing.limit_bytes};
            mt_metric_number(out, figures[i].name, backend_labels(out->pool, backend, seen),
                             values[i]);
        }
    }
}

void mt_prometheus_write(const mt_output *out, const mt_snapshot *snapshot, int64_t limit)
{
    write_server(out, snapshot);
    write_backends(out, snapshot->backends);
    mt_prometheus_write_routes(out, snapshot->routes, limit);
}
