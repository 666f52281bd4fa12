#include "format/prometheus_routes.h"

#include <string.h>

#include <apr_strings.h>

#include "format/metrics.h"
#include "model/culprits.h"
#include "model/route.h"
#include "model/schema.h"
#include "model/view.h"

enum { DEFAULT_LIMIT = 100 };

/* Each bucket is a series for every route, so there are few. These are limits of the store's own
 * buckets, which makes the counts exact. */
static const int64_t PEAK_LIMITS[] = {256 * MT_KIB, MT_MIB,       4 * MT_MIB,   16 * MT_MIB,
                                      64 * MT_MIB,  256 * MT_MIB, 1024 * MT_MIB};

#define AT(member) offsetof(mt_route, member)
static const mt_metric route_counters[] = {
    {"route_requests_total", "counter", "Requests", AT(requests)},
    {"route_overlapped_requests_total", "counter", "Requests that shared their child with another",
     AT(overlapped)},
    {"route_spikes_total", "counter", "Requests that peaked at MemTrackGreedy or above",
     AT(spikes)},
    {"route_external_requests_total", "counter",
     "Requests that ran in another process without an agent", AT(external_requests)},
    {"route_greedy_requests_total", "counter", "Requests that were greedy", AT(greedy)},
    {"route_exhausted_requests_total", "counter",
     "Requests that died at their interpreter's memory limit", AT(exhausted)},
    {"route_app_reports_total", "counter", "Requests that the application reported on",
     AT(app_reports)}};

static const mt_metric route_gauges[] = {
    {"route_kept_bytes", "gauge", "Memory still held after the route's requests ended",
     AT(kept_bytes)},
    {"route_troubled_since_seconds", "gauge",
     "The Unix time of the hour in which it began to grow or to spike", AT(troubled_since)},
    {"route_request_growth_bytes", "gauge", "The recent slope of what it keeps, per request",
     AT(growth_bytes_per_request)}};
#undef AT

typedef struct {
    const char *labels;
    const mt_route *route;
} series;

static void add_series(mt_list *all, const mt_route *route)
{
    apr_pool_t *pool = all->pool;
    APR_ARRAY_PUSH(all, series) =
        (series){apr_pstrcat(pool, mt_metric_label(pool, "vhost", route->vhost), ",",
                             mt_metric_label(pool, "method", route->method), ",",
                             mt_metric_label(pool, "handler", route->handler), ",",
                             mt_metric_label(pool, "route", route->route), NULL),
                 route};
}

/* Picks the routes that get their own series, and sums the rest. Gauges take the most urgent.
 * Counters (`by_row`) take the lowest rows, since a route that left (other) would make that counter
 * fall. */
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
    other->gauges = other->culprits = other->holders = NULL;
    add_series(chosen, other);
    return chosen;
}

static void write_figure(const mt_output *out, const mt_list *chosen, const mt_metric *shown,
                         bool is_micros)
{
    mt_metric_describe(out, shown->name, shown->type, shown->help);
    MT_EACH (const series, each, chosen) {
        int64_t value = MT_MEMBER(int64_t, each->route, shown);
        if (is_micros && value != MT_ABSENT) {
            mt_metric_real(out, shown->name, each->labels, (double)value / 1e6);
        }
        else {
            mt_metric_number(out, shown->name, each->labels, value);
        }
    }
}

/* A sum of signed changes can fall, so it is a gauge. */
static void write_measure(const mt_output *out, const mt_list *chosen, mt_measure measure)
{
    const mt_measure_info *info = &mt_measures[measure];
    bool is_micros = info->unit == MT_MICROS, is_signed = info->unit == MT_SIGNED_BYTES;
    int stem = (int)(strlen(info->name) - (is_micros ? strlen("micros") : 0));
    mt_metric sum = {apr_psprintf(out->pool, "route_%.*s%s%s", stem, info->name,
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
    mt_metric_describe(out, "route_peak_bytes", "histogram", mt_measures[MT_PEAK_BYTES].meaning);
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
        mt_metric_number(out, "route_peak_bytes_sum", each->labels,
                         mt_max(each->route->sum[MT_PEAK_BYTES], 0));
        mt_metric_number(out, "route_peak_bytes_count", each->labels, count);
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

/* Only the first of each kind, since every location is a series of its own. */
static void write_culprits(const mt_output *out, const series *of)
{
    apr_pool_t *pool = out->pool;
    for (mt_sample_kind kind = 0; kind <= MT_AT_PEAK; kind++) {
        const mt_culprit *culprit = mt_first_culprit(of->route, kind);
        if (culprit) {
            const char *labels = apr_pstrcat(
                pool, of->labels, ",", mt_metric_label(pool, "kind", mt_culprit_kind_names[kind]),
                ",", mt_metric_label(pool, "location", culprit->location), ",",
                mt_metric_label(pool, "package", culprit->package ? culprit->package : ""), NULL);
            mt_metric_number(out, "route_culprit_bytes", labels, culprit->bytes);
        }
    }
}

static void write_holder(const mt_output *out, const series *of)
{
    if (mt_length(of->route->holders)) {
        const mt_holder *first = mt_list_item(of->route->holders, 0);
        const char *labels = apr_pstrcat(
            out->pool, of->labels, ",", mt_metric_label(out->pool, "holder", first->name), ",",
            mt_metric_label(out->pool, "trend", mt_holder_trend_names[first->trend]), NULL);
        mt_metric_number(out, "route_holder_bytes", labels, first->bytes);
    }
}

static void write_route_gauges(const mt_output *out, const mt_list *chosen)
{
    for (size_t i = 0; i < MT_COUNT_OF(route_gauges); i++) {
        write_figure(out, chosen, &route_gauges[i], false);
    }
    mt_metric_describe(out, "route_verdict", "gauge",
                       "1, labelled with the route's present verdict");
    MT_EACH (const series, each, chosen) {
        mt_printf(out, "memtrack_route_verdict{%s,verdict=\"%s\"} 1\n", each->labels,
                  mt_verdict_names[each->route->verdict]);
    }
    mt_metric_describe(out, "route_judged", "gauge",
                       "0 while it cannot be told whether the route grows");
    MT_EACH (const series, each, chosen) {
        mt_metric_number(out, "route_judged", each->labels,
                         each->route->requests > 0 ? each->route->judged : MT_ABSENT);
    }
    mt_metric_describe(
        out, "route_peak_max_bytes", "gauge",
        "The most that one request has needed, reported peaks and programs included");
    MT_EACH (const series, each, chosen) {
        mt_metric_number(out, "route_peak_max_bytes", each->labels, mt_route_peak(each->route));
    }
    mt_metric_describe(out, "route_culprit_bytes", "gauge",
                       "What the line that is to blame keeps, or held at the peak");
    MT_EACH (const series, each, chosen) {
        write_culprits(out, each);
    }
    mt_metric_describe(out, "route_holder_bytes", "gauge",
                       "What the route's first holder holds, in the worker that was inspected");
    MT_EACH (const series, each, chosen) {
        write_holder(out, each);
    }
    mt_metric_describe(out, "route_app_value", "gauge", "A gauge that the application reported");
    MT_EACH (const series, each, chosen) {
        mt_metric_gauges(out, "route_app_value", each->labels, each->route->gauges);
    }
}

void mt_prometheus_write_routes(const mt_output *out, const mt_list *routes, int64_t limit)
{
    limit = limit ? limit : DEFAULT_LIMIT;
    const mt_list *worst_first = mt_view_apply(&(mt_view){0}, out->pool, routes);
    write_route_totals(out, choose_series(out->pool, routes, limit, true));
    write_route_gauges(out, choose_series(out->pool, worst_first, limit, false));
}
