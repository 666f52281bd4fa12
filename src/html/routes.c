/* The table of routes. Each column shows two figures, one above the other, and sorts by either. */
#include "html/parts.h"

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
    bool has_many_vhosts;
} table;

static const mt_field *field(const char *name)
{
    return mt_field_named(&mt_route_schema, name);
}

static void add_column(table *layout, const mt_list *rows, column added, bool is_optional)
{
    added.most = MT_ABSENT;
    MT_EACH (const mt_route, row, rows) {
        added.most = mt_max(added.most, MT_MEMBER(int64_t, row, added.upper));
    }
    if (!is_optional || added.most != MT_ABSENT) {
        layout->columns[layout->count++] = added;
    }
}

static void add_measures(table *layout, apr_pool_t *pool, const mt_list *rows)
{
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        const mt_measure_info *info = &mt_measures[measure];
        add_column(layout, rows,
                   (column){info->title, info->meaning, info->unit, "max", "mean",
                            field(apr_pstrcat(pool, info->name, "_max", NULL)),
                            field(apr_pstrcat(pool, info->name, "_mean", NULL)), 0},
                   mt_is_reported(measure));
    }
}

static void add_columns(table *layout, apr_pool_t *pool, const mt_list *rows)
{
    const column own[OWN_COLUMNS] = {
        {"Kept", "Allocated by the route and still held after its requests ended", MT_BYTES,
         "all children", "one child", field("kept_bytes"), field("kept_child_max_bytes"), 0},
        {"Growth", "The recent slope of what it keeps", MT_SIGNED_BYTES, "per request", "per hour",
         field("growth_bytes_per_request"), field("growth_bytes_per_hour"), 0},
        {"Requests", "Requests, and those that shared their child with another", MT_COUNT, "all",
         "overlapped", field("requests"), field("overlapped"), 0}};
    for (int i = 0; i < OWN_COLUMNS; i++) {
        add_column(layout, rows, own[i], false);
    }
    add_measures(layout, pool, rows);
}

static void add_gauges(table *layout, apr_pool_t *pool, const mt_list *rows)
{
    apr_hash_t *seen = apr_hash_make(pool);
    layout->gauges = apr_array_make(pool, 1, sizeof(char *));
    MT_EACH (const mt_route, row, rows) {
        MT_EACH (const mt_gauge, gauge, row->gauges) {
            if (!apr_hash_get(seen, gauge->name, APR_HASH_KEY_STRING)) {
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
    mt_view view = page->view;
    bool is_current = view.sort && !strcmp(view.sort, sort);
    view.sort = is_current ? NULL : sort;
    mt_html(out, "<a class=sort href=\"%s#routes\" aria-current=%s>%s</a>",
            mt_html_query(out->pool, page, view, NULL), is_current ? "true" : "false", label);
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
        write_sorter(out, layout->page, "gravest", "verdict");
        write_sorter(out, layout->page, "× average", "times_average");
    }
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
    const char *name = strcmp(row->handler, MT_ANY) != 0 ? row->handler : row->vhost;
    if (!page) {
        mt_html(out, "<code>%s</code>", name);
        return;
    }
    mt_view members = {.sort = page->view.sort, .filter = name, .all_time = page->view.all_time};
    mt_html(out, "<a href=\"%s#routes\"><code>%s</code></a>",
            mt_html_query(out->pool, page, members, NULL), name);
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
    mt_html(out, layout->has_many_vhosts ? "<small>%s &middot; %s</small>" : "<small>%s</small>",
            row->handler, row->vhost);
}

static void write_verdict(const mt_output *out, const mt_route *row)
{
    mt_puts(out, "<td class=text>");
    mt_html_badge(out, mt_verdict_names[row->verdict]);
    if (row->times_average >= MANY_TIMES) {
        mt_html(out, "<small class=mark>%s&times; average</small>",
                MT_AS_COUNT(row->times_average));
    }
    else if (row->greedy > 0) {
        mt_html(out, "<small class=mark>%s greedy</small>", MT_AS_COUNT(row->greedy));
    }
}

static void write_cell(const mt_output *out, const column *shown, const mt_route *row)
{
    int64_t upper = MT_MEMBER(int64_t, row, shown->upper);
    bool is_kept = shown->upper->offset == offsetof(mt_route, kept_bytes);
    mt_puts(out, is_kept ? "<td class=kept>" : "<td>");
    if (is_kept) {
        mt_html_sparkline(out, &row->kept_history, row->kept_bytes, 0);
    }
    mt_html_figure(out, shown->unit, upper);
    mt_puts(out, "<small>");
    mt_html_figure(out, shown->unit, MT_MEMBER(int64_t, row, shown->lower));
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
    table layout = {.page = page, .has_many_vhosts = mt_routes_span_vhosts(rows)};
    add_columns(&layout, out->pool, rows);
    add_gauges(&layout, out->pool, rows);
    mt_puts(out, "<div class=scroll><table class=routes>\n");
    write_head(out, &layout);
    mt_html_each(out, rows, write_row, &layout);
    mt_puts(out, "</table></div>\n");
}
