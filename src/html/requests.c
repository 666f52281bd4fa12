/* Single requests: the worst ones, and those that were traced. */
#include "html/sections.h"

#include <string.h>

enum { REQUESTS_IN_SIGHT = 6 };

/* The requests that a section shows. Unless it is asked for in full, the overview has the first
 * few routes once each, so that one heavy route does not fill it. */
static mt_list *in_sight(apr_pool_t *pool, const mt_page *page, const char *section,
                         const mt_list *requests, size_t route_id_offset)
{
    mt_list *shown = apr_array_make(pool, REQUESTS_IN_SIGHT, requests->elt_size);
    apr_table_t *routes = apr_table_make(pool, REQUESTS_IN_SIGHT);
    for (int i = 0; i < requests->nelts; i++) {
        const char *request = mt_list_item(requests, i);
        const char *id = *(const char *const *)(request + route_id_offset);
        bool is_new = page->route || !id || !apr_table_get(routes, id);
        if (mt_html_is_in_full(page, section) || (is_new && shown->nelts < REQUESTS_IN_SIGHT)) {
            memcpy(apr_array_push(shown), request, (size_t)requests->elt_size);
            apr_table_setn(routes, id ? id : "", "");
        }
    }
    return shown;
}

/* A measure has a column if some request has a figure for it. */
static bool has_column(const mt_list *requests, mt_measure measure)
{
    MT_EACH (const mt_worst, worst, requests) {
        if (worst->values[measure] != MT_ABSENT && worst->values[measure] != 0) {
            return true;
        }
    }
    return false;
}

static const mt_measure worst_measures[] = {
    MT_PEAK_BYTES, MT_APP_PEAK_BYTES, MT_SUBPROCESS_PEAK_BYTES,
    MT_POOL_BYTES, MT_HEAP_BYTES,     MT_RSS_DELTA_BYTES};

static void write_worst_row(const mt_output *out, const mt_page *page, const mt_list *requests,
                            const mt_worst *worst)
{
    const mt_worst *highest = mt_list_item(requests, 0);
    mt_puts(out, "<tr><td class=\"text name\">");
    mt_html_request(out, page, worst->method, worst->url, worst->route_id);
    mt_puts(out, "<td class=share>");
    mt_html_bar(out, mt_need_bytes(worst->values), mt_need_bytes(highest->values));
    for (size_t i = 0; i < MT_COUNT_OF(worst_measures); i++) {
        mt_measure measure = worst_measures[i];
        if (has_column(requests, measure)) {
            mt_puts(out, "<td>");
            mt_html_figure(out, mt_measures[measure].unit, worst->values[measure]);
        }
    }
    mt_html(out, "<td>%s<td>%" APR_INT64_T_FMT "<td>%" APR_INT64_T_FMT "<td>%s\n",
            mt_human_micros(out->pool, worst->micros), worst->status, worst->pid,
            MT_AS_TIME(worst->time));
}

void mt_html_worst(const mt_output *out, const mt_page *page, const mt_list *worst)
{
    if (!mt_length(worst)) {
        return;
    }
    mt_html_section(out, "worst", "Worst requests", "those that needed the most at once");
    mt_html_table(out, "Worst requests");
    mt_puts(out, "<thead><tr><th class=\"text name\">URL<td class=share>");
    for (size_t i = 0; i < MT_COUNT_OF(worst_measures); i++) {
        const mt_measure_info *info = &mt_measures[worst_measures[i]];
        if (has_column(worst, worst_measures[i])) {
            mt_html(out, "<th title=\"%s\">%s", info->meaning, info->title);
        }
    }
    mt_puts(out, "<th>Duration<th>Status<th>Process<th>Time</thead>\n");
    const mt_list *shown = in_sight(out->pool, page, "worst", worst, offsetof(mt_worst, route_id));
    MT_EACH (const mt_worst, request, shown) {
        write_worst_row(out, page, worst, request);
    }
    mt_puts(out, "</table></div>");
    mt_html_show_all(out, page, "worst", shown->nelts, worst->nelts);
    mt_puts(out, "</section>\n");
}

static bool belongs(const mt_trace *trace, const mt_page *page)
{
    return !page->route || (trace->route_id && !strcmp(trace->route_id, page->route->id));
}

bool mt_html_has_traces(const mt_page *page)
{
    MT_EACH (const mt_trace, trace, page->snapshot->traces) {
        if (belongs(trace, page)) {
            return true;
        }
    }
    return false;
}

/* The innermost part that holds half of `bytes` or more. NULL if there is none. */
static const mt_span *heaviest_span(const mt_list *spans, int64_t bytes)
{
    const mt_span *heaviest = NULL;
    MT_EACH (const mt_span, span, spans) {
        if (span->total.peak_bytes >= (heaviest ? heaviest->total.peak_bytes : bytes / 2)) {
            heaviest = span;
        }
    }
    const mt_span *inner = heaviest ? heaviest_span(heaviest->spans, bytes) : NULL;
    return inner && inner->kind != MT_SPAN_PHASE ? inner : heaviest;
}

typedef struct {
    const mt_page *page;
    const mt_trace *first;
    int64_t highest_bytes;
} trace_list;

static void write_trace(const mt_output *out, const void *item, const void *context)
{
    const mt_trace *trace = item;
    const trace_list *list = context;
    const mt_span *heaviest = heaviest_span(trace->spans, trace->peak_bytes);
    mt_html(out,
            "<details id=trace-%" APR_INT64_T_FMT "-%" APR_INT64_T_FMT " class=trace%s>"
            "<summary><span>",
            trace->time, trace->micros, list->page->route && trace == list->first ? " open" : "");
    mt_html_request(out, list->page, trace->method, trace->url, trace->route_id);
    mt_html(out, "</span> <b>%s", MT_AS_BYTES(trace->peak_bytes));
    mt_html_bar(out, trace->peak_bytes, list->highest_bytes);
    mt_puts(out, "</b> <span class=muted>");
    if (heaviest) {
        mt_puts(out, "mostly in ");
        mt_html_code(out, heaviest->name);
    }
    mt_html(out,
            "</span> <small>%s, status %" APR_INT64_T_FMT ", process %" APR_INT64_T_FMT
            ", %s</small></summary>\n",
            mt_human_micros(out->pool, trace->micros), trace->status, trace->pid,
            MT_AS_TIME(trace->time));
    mt_html_tree(out, trace);
    mt_puts(out, "</details>\n");
}

void mt_html_traces(const mt_output *out, const mt_page *page)
{
    mt_list *traces = apr_array_make(out->pool, 1, sizeof(mt_trace));
    MT_EACH (const mt_trace, trace, page->snapshot->traces) {
        if (belongs(trace, page)) {
            APR_ARRAY_PUSH(traces, mt_trace) = *trace;
        }
    }
    if (!traces->nelts) {
        return;
    }
    /* The newest is the one that a developer has just asked for, so on its route it stays first. */
    mt_list ranked = mt_html_slice(traces, page->route ? 1 : 0, traces->nelts);
    mt_list_sort_down(&ranked, offsetof(mt_trace, peak_bytes));
    const mt_list *shown =
        in_sight(out->pool, page, "traces", traces, offsetof(mt_trace, route_id));
    trace_list list = {page, mt_list_item(shown, 0), 0};
    MT_EACH (const mt_trace, trace, shown) {
        list.highest_bytes = mt_max(list.highest_bytes, trace->peak_bytes);
    }
    mt_html_section(out, "traces", "Traces",
                    page->route ? "the latest, and then the others by their peak"
                                : "single requests taken apart, by their peak");
    mt_puts(out, "<div class=\"card traces\">\n");
    mt_html_each(out, shown, write_trace, &list);
    mt_puts(out, "</div>");
    mt_html_show_all(out, page, "traces", shown->nelts, traces->nelts);
    mt_puts(out, "</section>\n");
}
