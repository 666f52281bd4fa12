/* Single requests: the worst ones, and those that were traced. */
#include "html/parts.h"

#include <string.h>

static const mt_measure worst_measures[] = {MT_PEAK_BYTES, MT_POOL_BYTES, MT_HEAP_BYTES,
                                            MT_RSS_DELTA_BYTES};

/* The style sheet hides the rest until a link leads to the section. */
enum { WORST_IN_SIGHT = 6 };

static void write_worst_row(const mt_output *out, const mt_page *page, const mt_worst *worst,
                            int64_t highest_bytes)
{
    mt_html_request(out, page, worst->method, worst->url, worst->route_id);
    mt_puts(out, "<td class=share>");
    mt_html_bar(out, worst->values[MT_PEAK_BYTES], highest_bytes);
    for (size_t i = 0; i < MT_COUNT_OF(worst_measures); i++) {
        mt_puts(out, "<td>");
        mt_html_figure(out, mt_measures[worst_measures[i]].unit, worst->values[worst_measures[i]]);
    }
    mt_html(out, "<td>%s<td>%" APR_INT64_T_FMT "<td>%" APR_INT64_T_FMT "<td>%s\n",
            mt_human_micros(out->pool, worst->micros), worst->status, worst->pid,
            mt_html_time(out->pool, worst->time));
}

void mt_html_worst(const mt_output *out, const mt_page *page, const mt_list *worst)
{
    if (!mt_length(worst)) {
        return;
    }
    mt_html_section(out, "worst", "Worst requests", "the highest peaks");
    mt_puts(out, "<div class=scroll><table>\n<thead><tr><th class=\"text name\">URL<th>");
    for (size_t i = 0; i < MT_COUNT_OF(worst_measures); i++) {
        const mt_measure_info *info = &mt_measures[worst_measures[i]];
        mt_html(out, "<th title=\"%s\">%s", info->meaning, info->title);
    }
    mt_puts(out, "<th>Duration<th>Status<th>Child<th>Time</thead>\n");
    const mt_worst *highest = mt_list_item(worst, 0);
    for (int i = 0; i < worst->nelts; i++) {
        mt_html(out, "<tr%s><td class=\"text name\">", i < WORST_IN_SIGHT ? "" : " class=folded");
        write_worst_row(out, page, &highest[i], highest->values[MT_PEAK_BYTES]);
    }
    mt_puts(out, "</table></div>");
    if (worst->nelts > WORST_IN_SIGHT) {
        mt_html(out, "<p class=unfold><a href=#worst>Show all %d</a></p>", worst->nelts);
    }
    mt_puts(out, "</section>\n");
}

static bool belongs(const mt_trace *trace, const mt_page *page)
{
    return !page->route || (trace->route_id && !strcmp(trace->route_id, page->route->id));
}

typedef struct {
    const mt_page *page;
    const mt_trace *highest;
} trace_list;

static void write_trace(const mt_output *out, const void *item, const void *context)
{
    const mt_trace *trace = item;
    const trace_list *list = context;
    if (!belongs(trace, list->page)) {
        return;
    }
    mt_html(out, "<details class=trace%s><summary><span>", trace == list->highest ? " open" : "");
    mt_html_request(out, list->page, trace->method, trace->url, trace->route_id);
    mt_html(out,
            "</span> <b>%s</b> <small>%s, status %" APR_INT64_T_FMT ", child %" APR_INT64_T_FMT
            ", %s</small></summary>\n",
            MT_AS_BYTES(trace->peak_bytes), mt_human_micros(out->pool, trace->micros),
            trace->status, trace->pid, mt_html_time(out->pool, trace->time));
    mt_html_tree(out, trace);
    mt_puts(out, "</details>\n");
}

void mt_html_traces(const mt_output *out, const mt_page *page)
{
    trace_list list = {page, NULL};
    MT_EACH (const mt_trace, trace, page->snapshot->traces) {
        if (belongs(trace, page) &&
            (!list.highest || trace->peak_bytes > list.highest->peak_bytes)) {
            list.highest = trace;
        }
    }
    if (!list.highest) {
        return;
    }
    mt_html_section(out, "traces", "Traces", "the latest and the worst, with the highest open");
    mt_puts(out, "<div class=\"card traces\">\n");
    mt_html_each(out, page->snapshot->traces, write_trace, &list);
    mt_puts(out, "</div></section>\n");
}
