#include "model/schema.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const mt_verdict_names[] = {"ok", "external", "plateau", "spike", "growing", NULL};
const char *const mt_probe_state_names[] = {"off", "partial", "on", NULL};
const char *const mt_span_kind_names[] = {"phase", "redirect", "subrequest", "span", NULL};
const char *const mt_culprit_kind_names[] = {"kept", "peak", NULL};
const char *const mt_holder_trend_names[] = {"level", "new", "cache", "rising", "growing", NULL};
const char *const mt_ending_names[] = {"killed", "stopped", NULL};

/* clang-format off */

/* Each row describes a member of the struct that OWNER names at that point. */
#define FIELD(label, kind, member, ...) \
    {.name = (label), .type = (kind), .offset = offsetof(OWNER, member), __VA_ARGS__}
#define NUMBER(member) FIELD(#member, MT_NUMBER, member, )
#define REAL(member) FIELD(#member, MT_REAL, member, )
#define FLAG(member) FIELD(#member, MT_FLAG, member, )
#define TEXT(member) FIELD(#member, MT_TEXT, member, )
#define CHOICE(member, names) FIELD(#member, MT_CHOICE, member, .choices = (names))
#define STRUCT(member, of) FIELD(#member, MT_STRUCT, member, .schema = &(of))
#define LIST(member, of, one) FIELD(#member, MT_LIST, member, .schema = &(of), .singular = (one))
#define DESCRIBE(...) {sizeof(OWNER), (const mt_field[]){__VA_ARGS__, {.name = NULL}}}

#define OWNER mt_history
static const mt_schema history = DESCRIBE(
    NUMBER(start), NUMBER(step_seconds), FIELD("bytes", MT_NUMBERS, bytes, ));
#undef OWNER

#define OWNER mt_gauge
const mt_schema mt_gauge_schema = DESCRIBE(TEXT(name), REAL(value));
#undef OWNER

#define OWNER mt_option
const mt_schema mt_option_schema = DESCRIBE(TEXT(name), NUMBER(bytes));
#undef OWNER

#define OWNER mt_peak
const mt_schema mt_peak_schema = DESCRIBE(NUMBER(up_to_bytes), NUMBER(requests));
#undef OWNER

#define OWNER mt_worst
#define X(constant, name, unit, source, title, meaning) FIELD(#name, MT_NUMBER, values[constant], ),
const mt_schema mt_worst_schema = DESCRIBE(
    NUMBER(time), NUMBER(pid), TEXT(method), TEXT(url), TEXT(route_id), NUMBER(status),
    MT_MEASURES(X)
    NUMBER(micros));
#undef X
#undef OWNER

#define OWNER mt_hour
const mt_schema mt_hour_schema = DESCRIBE(
    NUMBER(time), NUMBER(requests), NUMBER(spikes), NUMBER(peak_bytes_mean), NUMBER(kept_bytes),
    FLAG(growing));
#undef OWNER

#define OWNER mt_call
const mt_schema mt_call_schema = DESCRIBE(TEXT(location), TEXT(function), TEXT(package));
#undef OWNER

#define OWNER mt_culprit
const mt_schema mt_culprit_schema = DESCRIBE(
    TEXT(location), TEXT(function), TEXT(package), TEXT(package_kind), TEXT(advice),
    CHOICE(kind, mt_culprit_kind_names), NUMBER(bytes), NUMBER(percent), TEXT(holder), FLAG(stores),
    LIST(stack, mt_call_schema, "frame"));
#undef OWNER

#define OWNER mt_holder
const mt_schema mt_holder_schema = DESCRIBE(
    TEXT(name), TEXT(class), TEXT(location), CHOICE(trend, mt_holder_trend_names),
    NUMBER(bytes), NUMBER(objects), NUMBER(items), NUMBER(limit), NUMBER(full_bytes),
    NUMBER(growth_bytes_per_request), NUMBER(routes),
    FIELD("path", MT_TEXTS, path, ));
#undef OWNER

#define OWNER mt_class
const mt_schema mt_class_schema = DESCRIBE(TEXT(name), NUMBER(objects), NUMBER(bytes));
#undef OWNER

#define OWNER mt_inspection
const mt_schema mt_inspection_schema = DESCRIBE(
    TEXT(backend), NUMBER(pid), NUMBER(time), NUMBER(anon_bytes), NUMBER(reachable_bytes),
    NUMBER(garbage_bytes), NUMBER(free_bytes), NUMBER(pause_micros), NUMBER(cpu_micros),
    LIST(classes, mt_class_schema, "class"),
    LIST(holders, mt_holder_schema, "holder"));
#undef OWNER

#define OWNER mt_route
#define X(constant, name, unit, source, title, meaning) \
    FIELD(#name "_sum", MT_NUMBER, sum[constant], ), \
    FIELD(#name "_max", MT_NUMBER, max[constant], ), \
    FIELD(#name "_mean", MT_REAL, mean[constant], ),
const mt_schema mt_route_schema = DESCRIBE(
    TEXT(id), TEXT(vhost), TEXT(method), TEXT(handler), TEXT(route), TEXT(backend),
    CHOICE(verdict, mt_verdict_names),
    FLAG(judged), FLAG(suspected), FLAG(leaks), NUMBER(requests_needed), TEXT(since_reload),
    NUMBER(requests), NUMBER(overlapped), NUMBER(external_requests), NUMBER(spikes),
    NUMBER(exhausted),
    NUMBER(greedy), NUMBER(app_reports), NUMBER(app_object_reports),
    MT_MEASURES(X)
    NUMBER(peak_bytes_p50), NUMBER(peak_bytes_p99), NUMBER(times_average),
    NUMBER(warm_heap_bytes), NUMBER(warm_objects),
    NUMBER(left_bytes), NUMBER(left_interval_bytes), TEXT(left_in), NUMBER(autoload_bytes),
    NUMBER(kept_bytes), NUMBER(kept_heap_bytes), NUMBER(kept_pool_bytes),
    NUMBER(kept_mapped_bytes), NUMBER(kept_child_max_bytes), NUMBER(garbage_bytes),
    NUMBER(growth_bytes_per_request), NUMBER(growth_bytes_per_hour),
    STRUCT(kept_history, history),
    NUMBER(troubled_since),
    LIST(hours, mt_hour_schema, "hour"),
    LIST(holders, mt_holder_schema, "holder"),
    LIST(culprits, mt_culprit_schema, "culprit"),
    LIST(autoloaded, mt_option_schema, "autoloaded"),
    LIST(peaks, mt_peak_schema, "peak"),
    LIST(gauges, mt_gauge_schema, "gauge"),
    LIST(worst, mt_worst_schema, "worst"));
#undef X
#undef OWNER

#define OWNER mt_running
const mt_schema mt_running_schema = DESCRIBE(TEXT(method), TEXT(url), REAL(seconds), NUMBER(bytes));
#undef OWNER

#define OWNER mt_child
const mt_schema mt_child_schema = DESCRIBE(
    NUMBER(pid), NUMBER(generation), NUMBER(since), NUMBER(requests), NUMBER(connections),
    NUMBER(open_connections), NUMBER(rss_bytes), NUMBER(anon_bytes), NUMBER(anon_max_bytes),
    NUMBER(vsize_bytes), NUMBER(pss_bytes), NUMBER(growth_bytes_per_hour),
    NUMBER(ledger_interval_bytes), NUMBER(birth_bytes), NUMBER(kept_bytes), NUMBER(running_bytes),
    NUMBER(background_bytes), NUMBER(pool_cache_bytes), NUMBER(unseen_bytes),
    NUMBER(open_connections_max), NUMBER(perl_clones), NUMBER(perl_clone_bytes),
    NUMBER(php_cache_bytes),
    STRUCT(anon_history, history),
    LIST(running, mt_running_schema, "running"));
#undef OWNER

#define OWNER mt_death
const mt_schema mt_death_schema = DESCRIBE(
    NUMBER(time), NUMBER(pid), NUMBER(generation), NUMBER(requests), NUMBER(anon_bytes),
    FLAG(estimated), NUMBER(kept_bytes), TEXT(backend), NUMBER(running_requests),
    NUMBER(running_bytes),
    LIST(running, mt_running_schema, "running"));
#undef OWNER

#define OWNER mt_generation
const mt_schema mt_generation_schema = DESCRIBE(
    NUMBER(generation), NUMBER(time), NUMBER(anon_bytes));
#undef OWNER

#define OWNER mt_parent
static const mt_schema parent = DESCRIBE(
    CHOICE(verdict, mt_verdict_names), NUMBER(pid), NUMBER(anon_bytes),
    NUMBER(growth_bytes_per_reload),
    LIST(generations, mt_generation_schema, "generation"));
#undef OWNER

#define SPAN_FIGURES(AS) \
    AS(micros), AS(peak_bytes), AS(pool_bytes), AS(pool_calls), AS(heap_bytes), AS(heap_calls), \
    AS(grows), AS(releases), AS(objects), AS(gc_runs), AS(gc_micros)

#define OWNER mt_span_figures
static const mt_schema span_figures = DESCRIBE(SPAN_FIGURES(NUMBER));
#undef OWNER

#define OWNER mt_span
#define TOTAL(member) FIELD(#member, MT_NUMBER, total.member, )
const mt_schema mt_span_schema = DESCRIBE(
    CHOICE(kind, mt_span_kind_names), TEXT(name), NUMBER(count), FLAG(reported),
    SPAN_FIGURES(TOTAL),
    STRUCT(self, span_figures),
    LIST(spans, mt_span_schema, NULL));
#undef OWNER

#define OWNER mt_trace
const mt_schema mt_trace_schema = DESCRIBE(
    NUMBER(time), NUMBER(pid), TEXT(method), TEXT(url), TEXT(route_id), NUMBER(status),
    NUMBER(micros), NUMBER(peak_bytes), FLAG(worst), NUMBER(dropped_spans),
    LIST(spans, mt_span_schema, NULL));
#undef OWNER

#define OWNER mt_probes
const mt_schema mt_probes_schema = DESCRIBE(
    CHOICE(process, mt_probe_state_names), CHOICE(pools, mt_probe_state_names),
    CHOICE(heap, mt_probe_state_names), CHOICE(php, mt_probe_state_names));
#undef OWNER

#define OWNER mt_notice
const mt_schema mt_notice_schema = DESCRIBE(TEXT(subject), TEXT(text));
#undef OWNER

#define OWNER mt_server
static const mt_schema server = DESCRIBE(
    TEXT(host), TEXT(version), TEXT(httpd), TEXT(mpm), NUMBER(time), NUMBER(since),
    NUMBER(generation), NUMBER(window_seconds), NUMBER(requests),
    CHOICE(verdict, mt_verdict_names), TEXT(summary),
    NUMBER(kept_bytes), NUMBER(anon_bytes), NUMBER(pss_bytes), NUMBER(routes), NUMBER(max_routes),
    NUMBER(growing_routes), NUMBER(children), NUMBER(child_max_anon_bytes), NUMBER(live_bytes),
    NUMBER(displaced_routes), NUMBER(deaths), NUMBER(retired), NUMBER(app_reports_refused),
    NUMBER(dropped_messages), NUMBER(dropped_log_lines),
    NUMBER(agent_messages_refused), FLAG(inspectable), NUMBER(inspections_waiting),
    FLAG(retention_pending),
    STRUCT(probes, mt_probes_schema),
    LIST(notices, mt_notice_schema, "notice"),
    LIST(gauges, mt_gauge_schema, "gauge"),
    STRUCT(anon_history, history),
    STRUCT(kept_history, history));
#undef OWNER

#define OWNER mt_finding
const mt_schema mt_finding_schema = DESCRIBE(
    TEXT(kind), TEXT(route_id), TEXT(text), TEXT(evidence), TEXT(advice));
#undef OWNER

#define OWNER mt_share
const mt_schema mt_share_schema = DESCRIBE(TEXT(backend), NUMBER(processes), NUMBER(process_bytes));
#undef OWNER

#define OWNER mt_limit
const mt_schema mt_limit_schema = DESCRIBE(
    TEXT(source), TEXT(path), NUMBER(limit_bytes), NUMBER(used_bytes), NUMBER(spare_bytes),
    NUMBER(other_bytes), NUMBER(room_bytes),
    LIST(shares, mt_share_schema, "share"));
#undef OWNER

#define OWNER mt_sizing
static const mt_schema sizing = DESCRIBE(
    NUMBER(limit_bytes), TEXT(limit_source), NUMBER(max_request_workers),
    NUMBER(threads_per_child), NUMBER(child_bytes), NUMBER(children_that_fit),
    NUMBER(workers_that_fit), TEXT(top_route_id), NUMBER(saving_bytes),
    NUMBER(workers_that_fit_after_fix), NUMBER(used_bytes), NUMBER(room_bytes),
    NUMBER(largest_bytes), NUMBER(largest_time), TEXT(top_route), NUMBER(spike_bytes),
    NUMBER(concurrency),
    LIST(limits, mt_limit_schema, "limit"));
#undef OWNER

#define OWNER mt_backend_sizing
static const mt_schema backend_sizing = DESCRIBE(
    TEXT(setting), NUMBER(max_workers), NUMBER(worker_bytes), NUMBER(room_bytes),
    NUMBER(workers_that_fit), NUMBER(limit_bytes), NUMBER(most_workers), NUMBER(largest_bytes),
    NUMBER(spike_bytes), NUMBER(concurrency));
#undef OWNER

#define OWNER mt_backend
const mt_schema mt_backend_schema = DESCRIBE(
    TEXT(name), TEXT(kind), FLAG(agent), TEXT(address), TEXT(notice), NUMBER(anon_bytes),
    NUMBER(deaths),
    STRUCT(anon_history, history),
    LIST(workers, mt_child_schema, "worker"),
    STRUCT(sizing, backend_sizing));
#undef OWNER

#define OWNER mt_run
const mt_schema mt_run_schema = DESCRIBE(
    NUMBER(pid), NUMBER(since), NUMBER(until), CHOICE(ended, mt_ending_names),
    NUMBER(anon_bytes), NUMBER(largest_anon_bytes), FLAG(estimated),
    LIST(routes, mt_route_schema, "route"),
    LIST(running, mt_running_schema, "running"),
    LIST(deaths, mt_death_schema, "death"));
#undef OWNER

#define OWNER mt_snapshot
const mt_schema mt_snapshot_schema = DESCRIBE(
    NUMBER(format),
    STRUCT(server, server),
    LIST(findings, mt_finding_schema, "finding"),
    LIST(routes, mt_route_schema, "route"),
    LIST(worst, mt_worst_schema, "worst"),
    LIST(children, mt_child_schema, "child"),
    LIST(backends, mt_backend_schema, "backend"),
    LIST(deaths, mt_death_schema, "death"),
    LIST(inspections, mt_inspection_schema, "inspection"),
    STRUCT(parent, parent),
    STRUCT(sizing, sizing),
    LIST(previous_runs, mt_run_schema, "previous_run"),
    LIST(traces, mt_trace_schema, NULL));
#undef OWNER

/* clang-format on */

const mt_field *mt_field_named(const mt_schema *schema, const char *name)
{
    for (const mt_field *field = schema->fields; field->name; field++) {
        if (!strcmp(field->name, name)) {
            return field;
        }
    }
    return NULL;
}

void mt_schema_clear(const mt_schema *schema, void *object)
{
    memset(object, 0, schema->size);
    for (const mt_field *field = schema->fields; field->name; field++) {
        if (field->type == MT_NUMBER) {
            MT_MEMBER(int64_t, object, field) = MT_ABSENT;
        }
        else if (field->type == MT_REAL) {
            MT_MEMBER(double, object, field) = NAN;
        }
        else if (field->type == MT_STRUCT) {
            mt_schema_clear(field->schema, &MT_MEMBER(char, object, field));
        }
    }
}

void *mt_list_add(apr_pool_t *pool, mt_list **list, const mt_schema *schema)
{
    if (!*list) {
        *list = apr_array_make(pool, 1, (int)schema->size);
    }
    void *item = apr_array_push(*list);
    mt_schema_clear(schema, item);
    return item;
}

void mt_notice_add(apr_pool_t *pool, mt_list **notices, const char *subject, const char *text)
{
    *(mt_notice *)mt_list_add(pool, notices, &mt_notice_schema) = (mt_notice){subject, text};
}

static int compare_down(const void *one, const void *other, void *offset)
{
    int64_t a = *(const int64_t *)((const char *)one + *(size_t *)offset);
    int64_t b = *(const int64_t *)((const char *)other + *(size_t *)offset);
    return (a < b) - (a > b);
}

void mt_list_sort_down(mt_list *list, size_t offset)
{
    if (mt_length(list)) {
        qsort_r(list->elts, (size_t)list->nelts, (size_t)list->elt_size, compare_down, &offset);
    }
}
