/* The living children, and the dead ones. */
#include "html/parts.h"

#include <math.h>

#include "html/chart.h"

/* What a child's size is made of. Each tone is a class. */
static const struct {
    const char *title, *tone;
    size_t offset;
} parts[] = {{"At birth", "birth", offsetof(mt_child, birth_bytes)},
             {"Kept", "owned", offsetof(mt_child, kept_bytes)},
             {"Running", "running", offsetof(mt_child, running_bytes)},
             {"Background", "background", offsetof(mt_child, background_bytes)},
             {"Pool cache", "cache", offsetof(mt_child, pool_cache_bytes)},
             {"Unseen", "unseen", offsetof(mt_child, unseen_bytes)}};

typedef struct {
    const mt_server *server;
    double widest_bytes;
} children_table;

static double part_bytes(const mt_child *child, size_t part)
{
    return (double)mt_max(MT_MEMBER(int64_t, child, &parts[part]), 0);
}

static void write_running(const mt_output *out, const mt_list *running)
{
    mt_puts(out, "<ul class=requests>");
    MT_EACH (const mt_running, request, running) {
        mt_puts(out, "<li>");
        mt_html_request(out, NULL, request->method, request->url, NULL);
        mt_html(out, " <span class=muted>%s after %s</span>", MT_AS_BYTES(request->bytes),
                mt_human_micros(out->pool, llround(request->seconds * 1e6)));
    }
    mt_puts(out, "</ul>");
}

static void write_stack(const mt_output *out, const mt_child *child, double widest_bytes)
{
    mt_puts(out, "<td><svg class=stack aria-hidden=true>");
    double left = 0;
    for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
        double width = 100 * part_bytes(child, i) / widest_bytes;
        mt_html(out, "<rect class=%s x=%.1f%% width=%.1f%% height=100%% />", parts[i].tone, left,
                width);
        left += width;
    }
    mt_puts(out, "</svg>");
}

static void write_child(const mt_output *out, const void *item, const void *context)
{
    const mt_child *child = item;
    const children_table *table = context;
    mt_html(out, "<tr><td class=text>%" APR_INT64_T_FMT "<small>%s%s old</small><td class=kept>",
            child->pid, child->generation < table->server->generation ? "leaving, " : "",
            MT_AS_SECONDS(mt_subtract(table->server->time, child->since)));
    mt_html_sparkline(out, &child->anon_history, child->anon_bytes, child->anon_bytes);
    mt_html(out, "%s<small>%s</small><td>", MT_AS_BYTES(child->anon_bytes),
            MT_AS_BYTES(child->anon_max_bytes));
    mt_html_figure(out, MT_SIGNED_BYTES, child->growth_bytes_per_hour);
    mt_html(out, "<td>%s<small>%s</small>", MT_AS_BYTES(child->pss_bytes),
            MT_AS_BYTES(child->rss_bytes));
    write_stack(out, child, table->widest_bytes);
    for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
        mt_puts(out, "<td>");
        mt_html_figure(out, MT_BYTES, MT_MEMBER(int64_t, child, &parts[i]));
    }
    mt_html(out, "<td>%s<td>%s<small>%s</small><td>%s\n", MT_AS_COUNT(child->requests),
            MT_AS_COUNT(child->connections), MT_AS_COUNT(child->open_connections),
            MT_AS_COUNT(child->generation));
    if (mt_length(child->running)) {
        mt_puts(out, "<tr class=sequel><td class=\"text muted\">running<td class=text colspan=13>");
        write_running(out, child->running);
    }
}

static void write_children_chart(const mt_output *out, const mt_snapshot *snapshot)
{
    mt_list *lines = apr_array_make(out->pool, mt_length(snapshot->children), sizeof(mt_curve));
    MT_EACH (const mt_child, child, snapshot->children) {
        APR_ARRAY_PUSH(lines, mt_curve) = (mt_curve){
            apr_psprintf(out->pool, "child %" APR_INT64_T_FMT, child->pid),
            lines->nelts % 2 ? "size" : "running", &child->anon_history, child->anon_bytes};
    }
    mt_puts(out, "<div class=card>");
    mt_html_chart(out, mt_list_item(lines, 0), lines->nelts, snapshot->server.time);
    mt_puts(out, "</div>\n");
}

void mt_html_children(const mt_output *out, const mt_page *page)
{
    children_table table = {&page->snapshot->server, 1};
    MT_EACH (const mt_child, child, page->snapshot->children) {
        double bytes = 0;
        for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
            bytes += part_bytes(child, i);
        }
        table.widest_bytes = fmax(table.widest_bytes, bytes);
    }
    mt_html_section(out, "children", "Children",
                    "each one's anonymous resident size, and the six parts that add up to it");
    write_children_chart(out, page->snapshot);
    mt_puts(out, "<div class=scroll><table>\n<thead><tr><th class=text>Child"
                 "<th>Size<small>at most</small><th>Growth<small>per hour</small>"
                 "<th>PSS<small>RSS</small><th class=text>Made of");
    for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
        mt_html(out, "<th><span class=\"key %s\">%s</span>", parts[i].tone, parts[i].title);
    }
    mt_puts(out, "<th>Requests<th>Connections<small>open</small><th>Generation</thead>\n");
    mt_html_each(out, page->snapshot->children, write_child, &table);
    mt_puts(out, "</table></div></section>\n");
}

static void write_death(const mt_output *out, const void *item, const void *context)
{
    const mt_death *death = item;
    mt_html(out, "<tr><td class=text>%" APR_INT64_T_FMT "<td class=\"text name\">", death->pid);
    if (mt_length(death->running)) {
        write_running(out, death->running);
    }
    else {
        mt_puts(out, "<span class=muted>no request</span>");
    }
    mt_html(out, "<td>%s<td>%s<td>%s<td>%s<td>%s\n", MT_AS_BYTES(death->anon_bytes),
            MT_AS_BYTES(death->kept_bytes), MT_AS_COUNT(death->requests),
            MT_AS_COUNT(death->generation), mt_html_time(out->pool, death->time));
}

void mt_html_deaths(const mt_output *out, const mt_page *page)
{
    if (!mt_length(page->snapshot->deaths)) {
        return;
    }
    mt_html_section(out, "deaths", "Deaths", "children that were killed or crashed");
    mt_puts(out, "<div class=scroll><table>\n<thead><tr><th class=text>Child"
                 "<th class=\"text name\">Was running<th>Last size<th>Kept<th>Requests"
                 "<th>Generation<th>Time</thead>\n");
    mt_html_each(out, page->snapshot->deaths, write_death, NULL);
    mt_puts(out, "</table></div></section>\n");
}
