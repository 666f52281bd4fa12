/* The table of routes. Each column shows two figures, one above the other, and sorts by either. */
#include "html/sections.h"

#include <string.h>

#include <apr_hash.h>

#include "html/chart.h"
#include "model/route.h"

/* A route is marked from this many times the average allocation. */
enum { MANY_TIMES = 10 };

/* Requests, kept and growth come before the measures. */
enum { OWN_COLUMNS = 3 };

typedef struct {
    const char *title, *meaning;
    mt_unit unit;
    const char *upper_label, *lower_label;
    const mt_field *upper, *lower;
    int64_t most; /* of the upper figure, among the rows */
} column;

typedef struct {
    const mt_page *page; /* or NULL */
    column columns[OWN_COLUMNS + MT_MEASURE_COUNT];
    int count;
    mt_list *gauges; /* const char *, the names that some row has */
    bool is_brief, has_culprits, has_many_vhosts;
} table;

static const mt_field *field(const char *name)
{
    return mt_field_named(&mt_route_schema, name);
}

/* A column is left out unless some row has a figure of `least` or more in it. */
static void add_column(table *layout, const mt_list *rows, column added, int64_t least)
{
    added.most = MT_ABSENT;
    MT_EACH (const mt_route, row, rows) {
        added.most = mt_max(added.most, MT_MEMBER(int64_t, row, added.upper));
    }
    if (added.most >= least) {
        layout->columns[layout->count++] = added;
    }
}

static bool is_sorted_by(const table *layout, const char *name)
{
    const char *sort = layout->page ? layout->page->address.view.sort : NULL;
    return sort && !strcmp(sort, name);
}

/* The brief table has the peaks, which are what make a spike, and what it is sorted by. */
static void add_measures(table *layout, apr_pool_t *pool, const mt_list *rows)
{
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        const mt_measure_info *info = &mt_measures[measure];
        column added = {info->title,
                        info->meaning,
                        info->unit,
                        "max",
                        "mean",
                        field(apr_pstrcat(pool, info->name, "_max", NULL)),
                        field(apr_pstrcat(pool, info->name, "_mean", NULL)),
                        0};
        if (measure == MT_PEAK_BYTES || is_sorted_by(layout, added.upper->name) ||
            is_sorted_by(layout, added.lower->name)) {
            add_column(layout, rows, added, MT_ABSENT);
        }
        else if (!layout->is_brief) {
            add_column(layout, rows, added, MT_ABSENT + mt_is_reported(measure));
        }
        else if (strstr(info->name, "peak_bytes")) {
            add_column(layout, rows, added, 1);
        }
    }
}

static void add_columns(table *layout, apr_pool_t *pool, const mt_list *rows)
{
    const column own[OWN_COLUMNS] = {
        {"Kept", "Allocated by the route and still held after its requests ended", MT_BYTES,
         "all workers", "one worker", field("kept_bytes"), field("kept_child_max_bytes"), 0},
        {"Growth", "The recent slope of what it keeps", MT_SIGNED_BYTES, "per request", "per hour",
         field("growth_bytes_per_request"), field("growth_bytes_per_hour"), 0},
        {"Requests", "Requests, and those that shared their worker with another", MT_COUNT, "all",
         "overlapped", field("requests"), field("overlapped"), 0}};
    for (int i = 0; i < OWN_COLUMNS; i++) {
        add_column(layout, rows, own[i], MT_ABSENT);
    }
    add_measures(layout, pool, rows);
}

static void add_gauges(table *layout, apr_pool_t *pool, const mt_list *rows)
{
    apr_hash_t *seen = apr_hash_make(pool);
    layout->gauges = apr_array_make(pool, 1, sizeof(char *));
    MT_EACH (const mt_route, row, rows) {
        MT_EACH (const mt_gauge, gauge, row->gauges) {
            bool is_wanted =
                !layout->is_brief ||
                is_sorted_by(layout, apr_pstrcat(pool, MT_GAUGE_PREFIX, gauge->name, NULL));
            if (is_wanted && !apr_hash_get(seen, gauge->name, APR_HASH_KEY_STRING)) {
                apr_hash_set(seen, gauge->name, APR_HASH_KEY_STRING, gauge);
                APR_ARRAY_PUSH(layout->gauges, const char *) = gauge->name;
            }
        }
    }
}

static void write_sorter(const mt_output *out, const mt_page *page, const char *label,
                         const char *sort)
{
    if (!page) {
        mt_html(out, "<span class=sort>%s</span>", label);
        return;
    }
    mt_address address = page->address;
    bool is_current = address.view.sort && !strcmp(address.view.sort, sort);
    address.view.sort = is_current ? NULL : sort;
    mt_html(out, "<a class=sort href=\"%s#routes\" aria-current=%s>%s</a>",
            mt_html_link(out->pool, address), is_current ? "true" : "false", label);
}

static void write_head(const mt_output *out, const table *layout)
{
    static const char *const key[] = {"route", "method", "handler", "vhost"};
    mt_puts(out, "<thead><tr><th class=\"text name\">Route<div>");
    for (size_t i = 0; layout->page && i < MT_COUNT_OF(key); i++) {
        write_sorter(out, layout->page, key[i], key[i]);
    }
    mt_puts(out, "</div><th class=text>Verdict");
    if (layout->page) {
        write_sorter(out, layout->page, "worst first", "verdict");
        write_sorter(out, layout->page, "× average", "times_average");
    }
    mt_puts(out, layout->has_culprits ? "<th class=\"text source\">Line" : "");
    for (const column *each = layout->columns; each < layout->columns + layout->count; each++) {
        mt_html(out, "<th title=\"%s\">%s", each->meaning, each->title);
        write_sorter(out, layout->page, each->upper_label, each->upper->name);
        write_sorter(out, layout->page, each->lower_label, each->lower->name);
    }
    MT_EACH (const char *, name, layout->gauges) {
        mt_html(out, "<th title=\"A gauge that the application reported\">%s", *name);
        write_sorter(out, layout->page, "latest",
                     apr_pstrcat(out->pool, MT_GAUGE_PREFIX, *name, NULL));
    }
    mt_puts(out, "</thead>\n");
}

/* A group leads to its members. */
static void write_group_name(const mt_output *out, const mt_page *page, const mt_route *row)
{
    bool is_handler =
        page ? page->address.view.group == MT_BY_HANDLER : strcmp(row->handler, MT_ANY) != 0;
    const char *name = is_handler ? row->handler : row->vhost;
    if (page) {
        mt_address members = page->address;
        members.view.group = MT_UNGROUPED;
        *(is_handler ? &members.view.handler : &members.view.vhost) = name;
        mt_html(out, "<a href=\"%s#routes\">", mt_html_link(out->pool, members));
    }
    mt_html_code(out, name);
    mt_puts(out, page ? "</a>" : "");
}

static void write_name(const mt_output *out, const table *layout, const mt_route *row)
{
    mt_puts(out, "<td class=\"text name\">");
    if (!strcmp(row->route, MT_ANY) && !strcmp(row->method, MT_ANY)) {
        write_group_name(out, layout->page, row);
        return;
    }
    mt_html_request(out, layout->page, row->method, row->route, row->id);
    if (!strcmp(row->handler, MT_ANY)) {
        mt_puts(out, "<small>routes that have no row of their own</small>");
        return;
    }
    mt_html(out, layout->has_many_vhosts ? "<small>%s on %s</small>" : "<small>%s</small>",
            row->backend ? MT_AS_TEXT("backend %s", row->backend) : row->handler, row->vhost);
}

/* A greedy request is a spike, or else one that left its worker larger. */
static void write_mark(const mt_output *out, const mt_route *row)
{
    if (row->exhausted > 0) {
        mt_html(out, "<small class=mark>%s out of memory</small>", MT_AS_COUNT(row->exhausted));
    }
    else if (row->spikes > 0) {
        mt_html(out, "<small class=mark>%s</small>", MT_AS_SOME(row->spikes, "spike", "spikes"));
    }
    else if (row->times_average >= MANY_TIMES) {
        mt_html(out, "<small class=mark>%s&times; average</small>",
                MT_AS_COUNT(row->times_average));
    }
    else if (row->greedy > 0) {
        mt_html(out, "<small>%s grew a worker</small>", MT_AS_COUNT(row->greedy));
    }
}

static void write_verdict(const mt_output *out, const mt_route *row)
{
    mt_puts(out, "<td class=\"text verdict\">");
    mt_html_badge(out, mt_html_badge_word(row));
    if (!mt_html_progress_mark(out, row)) {
        write_mark(out, row);
    }
}

static void write_cell(const mt_output *out, const column *shown, const mt_route *row)
{
    int64_t upper = MT_MEMBER(int64_t, row, shown->upper);
    bool has_mean = shown->lower->type == MT_REAL;
    int64_t lower = has_mean ? MT_ABSENT : MT_MEMBER(int64_t, row, shown->lower);
    if (shown->upper->offset == offsetof(mt_route, growth_bytes_per_request)) {
        upper = mt_known_growth(row, upper);
        lower = mt_known_growth(row, lower);
    }
    bool is_kept = shown->upper->offset == offsetof(mt_route, kept_bytes);
    mt_html(out, "<td%s data-title=\"%s\">", is_kept ? " class=kept" : "", shown->title);
    if (is_kept) {
        mt_html_sparkline(out, &row->kept_history, row->kept_bytes, 0);
    }
    mt_html_figure(out, shown->unit, upper);
    mt_puts(out, "<small>");
    if (has_mean) {
        mt_html_mean(out, shown->unit, MT_MEMBER(double, row, shown->lower));
    }
    else {
        mt_html_figure(out, shown->unit, lower);
    }
    mt_puts(out, "</small>");
    if (shown->unit == MT_BYTES) {
        /* On a quiet server the longest bar is still a short one. */
        mt_html_bar(out, upper, mt_max(shown->most, MT_MIB));
    }
}

static void write_row(const mt_output *out, const void *item, const void *context)
{
    const mt_route *row = item;
    const table *layout = context;
    mt_html(out, "<tr class=%s>", mt_verdict_names[row->verdict]);
    write_name(out, layout, row);
    write_verdict(out, row);
    mt_puts(out, layout->has_culprits ? "<td class=\"text source\">" : "");
    if (mt_length(row->culprits)) {
        mt_html_culprit_line(out, mt_list_item(row->culprits, 0));
    }
    for (int i = 0; i < layout->count; i++) {
        write_cell(out, &layout->columns[i], row);
    }
    MT_EACH (const char *, name, layout->gauges) {
        mt_puts(out, "<td>");
        MT_EACH (const mt_gauge, gauge, row->gauges) {
            if (!strcmp(gauge->name, *name)) {
                mt_html(out, "%s", mt_html_gauge(out->pool, gauge));
            }
        }
    }
    mt_puts(out, "\n");
}

void mt_html_routes(const mt_output *out, const mt_list *rows, const mt_page *page)
{
    table layout = {.page = page,
                    .is_brief = page && !mt_html_is_in_full(page, "measures"),
                    .has_many_vhosts = mt_routes_span_vhosts(rows)};
    MT_EACH (const mt_route, row, rows) {
        layout.has_culprits |= mt_length(row->culprits) > 0;
    }
    add_columns(&layout, out->pool, rows);
    add_gauges(&layout, out->pool, rows);
    mt_html(out, "<div class=\"scroll routes %s\" role=group aria-label=Routes%s><table>\n",
            layout.is_brief ? "brief" : "wide", layout.is_brief ? "" : " tabindex=0");
    write_head(out, &layout);
    mt_html_each(out, rows, write_row, &layout);
    mt_puts(out, "</table></div>\n");
}
