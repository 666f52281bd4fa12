#include "format/prometheus.h"

#include <math.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "format/json.h"
#include "model/route.h"
#include "model/view.h"

enum { DEFAULT_LIMIT = 100 };

/* Each bucket is a series for every route, so there are few. These are limits of the store's own
 * buckets, which makes the counts exact. */
static const int64_t PEAK_LIMITS[] = {256 * MT_KIB, MT_MIB,       4 * MT_MIB,   16 * MT_MIB,
                                      64 * MT_MIB,  256 * MT_MIB, 1024 * MT_MIB};

typedef struct {
    const char *name, *type, *help;
    size_t offset;
} figure;

#define AT(member) offsetof(mt_snapshot, member)
static const figure server_figures[] = {
    {"requests_total", "counter", "Requests recorded", AT(server.requests)},
    {"deaths_total", "counter", "Children and backends' workers that were killed or crashed",
     AT(server.deaths)},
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
    {"workers_that_fit", "gauge", "Workers that fit if every child were as large as the largest",
     AT(sizing.workers_that_fit)}};
#undef AT

#define AT(member) offsetof(mt_route, member)
static const figure route_counters[] = {
    {"route_requests_total", "counter", "Requests", AT(requests)},
    {"route_overlapped_requests_total", "counter", "Requests that shared their child with another",
     AT(overlapped)},
    {"route_greedy_requests_total", "counter", "Requests that were greedy", AT(greedy)},
    {"route_exhausted_requests_total", "counter",
     "Requests that died at their interpreter's memory limit", AT(exhausted)},
    {"route_app_reports_total", "counter", "Requests that the application reported on",
     AT(app_reports)}};

static const figure route_gauges[] = {
    {"route_kept_bytes", "gauge", "Memory still held after the route's requests ended",
     AT(kept_bytes)},
    {"route_request_growth_bytes", "gauge", "The recent slope of what it keeps, per request",
     AT(growth_bytes_per_request)}};
#undef AT

typedef struct {
    const char *labels;
    const mt_route *route;
} series;

static const char *label(apr_pool_t *pool, const char *name, const char *value)
{
    char *escaped = apr_palloc(pool, 2 * strlen(value) + 1), *end = escaped;
    for (; *value; value++) {
        if (strchr("\\\"\n", *value)) {
            *end++ = '\\';
        }
        *end++ = (char)(*value == '\n' ? 'n' : *value);
    }
    *end = '\0';
    return apr_pstrcat(pool, name, "=\"", escaped, "\"", NULL);
}

static void add_series(mt_list *all, const mt_route *route)
{
    apr_pool_t *pool = all->pool;
    APR_ARRAY_PUSH(all, series) =
        (series){apr_pstrcat(pool, label(pool, "vhost", route->vhost), ",",
                             label(pool, "method", route->method), ",",
                             label(pool, "handler", route->handler), ",",
                             label(pool, "route", route->route), NULL),
                 route};
}

/* Gauges label the first routes of the list. Counters label the first rows of the table, since a
 * route that moved out of (other) would make that counter fall. */
static mt_list *choose_series(apr_pool_t *pool, const mt_list *routes, int64_t limit, bool by_row)
{
    mt_list *chosen = apr_array_make(pool, 1, sizeof(series));
    mt_route *other = apr_palloc(pool, sizeof *other);
    mt_route_init(other, pool, MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER);
    MT_EACH (const mt_route, route, routes) {
        bool is_other = !strcmp(route->id, other->id);
        if (!is_other && (by_row ? route->row : chosen->nelts + 1) <= limit) {
            add_series(chosen, route);
        }
        else {
            mt_route_merge(other, pool, route);
        }
    }
    mt_route_conclude(other);
    other->gauges = NULL;
    add_series(chosen, other);
    return chosen;
}

static void describe(const mt_output *out, const char *name, const char *type, const char *help)
{
    mt_printf(out, "# HELP memtrack_%s %s.\n# TYPE memtrack_%s %s\n", name, help, name, type);
}

static void write_number(const mt_output *out, const char *name, const char *labels, int64_t value)
{
    if (value != MT_ABSENT) {
        mt_printf(out, "memtrack_%s%s%s%s %" APR_INT64_T_FMT "\n", name, *labels ? "{" : "", labels,
                  *labels ? "}" : "", value);
    }
}

static void write_real(const mt_output *out, const char *name, const char *labels, double value)
{
    if (isfinite(value)) {
        mt_printf(out, "memtrack_%s{%s} ", name, labels);
        mt_json_put(out, json_real(value));
        mt_puts(out, "\n");
    }
}

/* A series for each choice, of which the present one is 1. */
static void write_state(const mt_output *out, const char *name, const char *prefix,
                        const char *const *choices, int state)
{
    for (int i = 0; choices[i]; i++) {
        mt_printf(out, "memtrack_%s{%s=\"%s\"} %d\n", name, prefix, choices[i], i == state);
    }
}

static void write_gauges(const mt_output *out, const char *name, const char *labels,
                         const mt_list *gauges)
{
    MT_EACH (const mt_gauge, gauge, gauges) {
        write_real(out, name,
                   apr_pstrcat(out->pool, labels, *labels ? "," : "",
                               label(out->pool, "name", gauge->name), NULL),
                   gauge->value);
    }
}

static void write_server(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_server *server = &snapshot->server;
    describe(out, "info", "gauge", "The module's version and the MPM");
    mt_printf(out, "memtrack_info{%s,%s} 1\n", label(out->pool, "version", server->version),
              label(out->pool, "mpm", server->mpm));
    describe(out, "verdict", "gauge", "1 for the server's verdict");
    write_state(out, "verdict", "verdict", mt_verdict_names, (int)server->verdict);
    describe(out, "parent_growing", "gauge", "1 if the parent grows at each reload");
    write_number(out, "parent_growing", "", snapshot->parent.verdict == MT_GROWING);
    describe(out, "probe_state", "gauge", "1 for each probe's state");
    for (const mt_field *probe = mt_probes_schema.fields; probe->name; probe++) {
        write_state(out, "probe_state", apr_psprintf(out->pool, "probe=\"%s\",state", probe->name),
                    probe->choices, MT_MEMBER(int, &server->probes, probe));
    }
    for (size_t i = 0; i < MT_COUNT_OF(server_figures); i++) {
        const figure *each = &server_figures[i];
        describe(out, each->name, each->type, each->help);
        write_number(out, each->name, "", MT_MEMBER(int64_t, snapshot, each));
    }
    describe(out, "published_value", "gauge", "A gauge that another module published");
    write_gauges(out, "published_value", "", server->gauges);
}

static void write_figure(const mt_output *out, const mt_list *chosen, const figure *shown,
                         bool is_micros)
{
    describe(out, shown->name, shown->type, shown->help);
    MT_EACH (const series, each, chosen) {
        int64_t value = MT_MEMBER(int64_t, each->route, shown);
        if (is_micros && value != MT_ABSENT) {
            write_real(out, shown->name, each->labels, (double)value / 1e6);
        }
        else {
            write_number(out, shown->name, each->labels, value);
        }
    }
}

/* A sum of signed changes can fall, so it is a gauge. */
static void write_measure(const mt_output *out, const mt_list *chosen, mt_measure measure)
{
    const mt_measure_info *info = &mt_measures[measure];
    bool is_micros = info->unit == MT_MICROS, is_signed = info->unit == MT_SIGNED_BYTES;
    int stem = (int)(strlen(info->name) - (is_micros ? strlen("micros") : 0));
    figure sum = {apr_psprintf(out->pool, "route_%.*s%s%s", stem, info->name,
                               is_micros ? "seconds" : "", is_signed ? "" : "_total"),
                  is_signed ? "gauge" : "counter",
                  apr_pstrcat(out->pool, info->meaning, ", summed over requests", NULL),
                  offsetof(mt_route, sum) + measure * sizeof(int64_t)};
    write_figure(out, chosen, &sum, is_micros);
}

static int64_t requests_up_to(const mt_route *route, int64_t bytes)
{
    int64_t requests = 0;
    MT_EACH (const mt_peak, peak, route->peaks) {
        requests = mt_add(requests, peak->up_to_bytes <= bytes ? peak->requests : 0);
    }
    return requests;
}

static void write_peaks(const mt_output *out, const mt_list *chosen)
{
    describe(out, "route_peak_bytes", "histogram", mt_measures[MT_PEAK_BYTES].meaning);
    MT_EACH (const series, each, chosen) {
        for (size_t i = 0; i < MT_COUNT_OF(PEAK_LIMITS); i++) {
            mt_printf(out,
                      "memtrack_route_peak_bytes_bucket{%s,le=\"%" APR_INT64_T_FMT
                      "\"} %" APR_INT64_T_FMT "\n",
                      each->labels, PEAK_LIMITS[i], requests_up_to(each->route, PEAK_LIMITS[i]));
        }
        int64_t count = requests_up_to(each->route, INT64_MAX);
        mt_printf(out, "memtrack_route_peak_bytes_bucket{%s,le=\"+Inf\"} %" APR_INT64_T_FMT "\n",
                  each->labels, count);
        write_number(out, "route_peak_bytes_sum", each->labels,
                     mt_max(each->route->sum[MT_PEAK_BYTES], 0));
        write_number(out, "route_peak_bytes_count", each->labels, count);
    }
}

static void write_route_totals(const mt_output *out, const mt_list *chosen)
{
    for (size_t i = 0; i < MT_COUNT_OF(route_counters); i++) {
        write_figure(out, chosen, &route_counters[i], false);
    }
    write_peaks(out, chosen);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (measure != MT_PEAK_BYTES) {
            write_measure(out, chosen, (mt_measure)measure);
        }
    }
}

static void write_route_gauges(const mt_output *out, const mt_list *chosen)
{
    for (size_t i = 0; i < MT_COUNT_OF(route_gauges); i++) {
        write_figure(out, chosen, &route_gauges[i], false);
    }
    describe(out, "route_verdict", "gauge", "1, labelled with the route's present verdict");
    MT_EACH (const series, each, chosen) {
        mt_printf(out, "memtrack_route_verdict{%s,verdict=\"%s\"} 1\n", each->labels,
                  mt_verdict_names[each->route->verdict]);
    }
    describe(out, "route_app_value", "gauge", "A gauge that the application reported");
    MT_EACH (const series, each, chosen) {
        write_gauges(out, "route_app_value", each->labels, each->route->gauges);
    }
}

/* Two backends can have one name, and no two series may have the same labels. */
static const char *backend_labels(apr_pool_t *pool, const mt_backend *backend, apr_hash_t *seen)
{
    const char *labels = NULL;
    for (int number = 1; !labels || apr_hash_get(seen, labels, APR_HASH_KEY_STRING); number++) {
        const char *name =
            number == 1 ? backend->name : apr_psprintf(pool, "%s (%d)", backend->name, number);
        labels = apr_pstrcat(pool, label(pool, "backend", name), ",",
                             label(pool, "kind", backend->kind), NULL);
    }
    apr_hash_set(seen, labels, APR_HASH_KEY_STRING, backend);
    return labels;
}

static void write_backends(const mt_output *out, const mt_list *backends)
{
    static const figure figures[] = {
        {"backend_agent", "gauge", "1 if the backend's workers have an agent", 0},
        {"backend_workers", "gauge", "Its workers", 0},
        {"backend_anon_bytes", "gauge", "Anonymous resident memory, summed over its workers", 0},
        {"backend_worker_max_anon_bytes", "gauge", "The same of its largest worker", 0},
        {"backend_deaths_total", "counter", "Its workers that were killed or crashed", 0},
        {"backend_max_workers", "gauge", "The most workers that its own setting allows", 0},
        {"backend_workers_that_fit", "gauge", "Workers that fit, each as large as the largest", 0}};
    for (size_t i = 0; i < MT_COUNT_OF(figures); i++) {
        apr_hash_t *seen = apr_hash_make(out->pool);
        describe(out, figures[i].name, figures[i].type, figures[i].help);
        MT_EACH (const mt_backend, backend, backends) {
            int workers = mt_length(backend->workers);
            const int64_t values[MT_COUNT_OF(figures)] = {
                backend->agent,
                backend->notice ? MT_ABSENT : workers,
                backend->anon_bytes,
                workers ? APR_ARRAY_IDX(backend->workers, 0, mt_child).anon_bytes : MT_ABSENT,
                backend->deaths,
                backend->sizing.max_workers,
                backend->sizing.workers_that_fit};
            write_number(out, figures[i].name, backend_labels(out->pool, backend, seen), values[i]);
        }
    }
}

void mt_prometheus_write(const mt_output *out, const mt_snapshot *snapshot, int64_t limit)
{
    limit = limit ? limit : DEFAULT_LIMIT;
    const mt_list *worst_first = mt_view_apply(&(mt_view){0}, out->pool, snapshot->routes);
    write_server(out, snapshot);
    write_backends(out, snapshot->backends);
    write_route_totals(out, choose_series(out->pool, snapshot->routes, limit, true));
    write_route_gauges(out, choose_series(out->pool, worst_first, limit, false));
}
