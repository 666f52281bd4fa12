/* The processes that serve requests: each backend's workers, and httpd's children. */
#include "html/sections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "html/chart.h"

enum { WORKERS_IN_SIGHT = 5 };

/* What a worker's size is made of. Each tone is a class. */
static const struct {
    const char *title, *tone;
    size_t offset;
} parts[] = {{"At birth", "birth", offsetof(mt_child, birth_bytes)},
             {"Kept", "owned", offsetof(mt_child, kept_bytes)},
             {"Running", "running", offsetof(mt_child, running_bytes)},
             {"Background", "background", offsetof(mt_child, background_bytes)},
             {"Pool cache", "cache", offsetof(mt_child, pool_cache_bytes)},
             {"Unseen", "unseen", offsetof(mt_child, unseen_bytes)}};

/* A column that has nothing for any worker is left out. */
typedef struct {
    const mt_server *server;
    bool are_children;
    bool has_part[MT_COUNT_OF(parts)];
    double widest_bytes; /* 0 if nothing is known of the parts */
} table;

static double part_bytes(const mt_child *worker, size_t part)
{
    return (double)mt_max(MT_MEMBER(int64_t, worker, &parts[part]), 0);
}

static void write_parts(const mt_output *out, const table *layout, const mt_child *worker)
{
    mt_puts(out, "<td><svg class=stack aria-hidden=true>");
    double left = 0;
    for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
        double width = 100 * part_bytes(worker, i) / layout->widest_bytes;
        mt_html(out, "<rect class=%s x=%.1f%% width=%.1f%% height=100%% />", parts[i].tone, left,
                width);
        left += width;
    }
    mt_puts(out, "</svg>");
    for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
        if (layout->has_part[i]) {
            mt_puts(out, "<td>");
            mt_html_figure(out, MT_BYTES, MT_MEMBER(int64_t, worker, &parts[i]));
        }
    }
}

static void write_worker(const mt_output *out, const void *item, const void *context)
{
    const mt_child *worker = item;
    const table *layout = context;
    bool is_leaving = layout->are_children && worker->generation < layout->server->generation;
    mt_html(out, "<tr><td class=text>%" APR_INT64_T_FMT "<small>%s%s old</small><td class=kept>",
            worker->pid, is_leaving ? "leaving, " : "",
            MT_AS_SECONDS(mt_subtract(layout->server->time, worker->since)));
    mt_html_sparkline(out, &worker->anon_history, worker->anon_bytes, worker->anon_bytes);
    mt_html(out, "%s<small>%s</small><td>", MT_AS_BYTES(worker->anon_bytes),
            MT_AS_BYTES(worker->anon_max_bytes));
    mt_html_figure(out, MT_SIGNED_BYTES, worker->growth_bytes_per_hour);
    mt_html(out, "<td>%s<small>%s</small><td>%s", MT_AS_BYTES(worker->pss_bytes),
            MT_AS_BYTES(worker->rss_bytes), MT_AS_COUNT(worker->requests));
    if (layout->are_children) {
        mt_html(out, "<td>%s<small>%s</small>", MT_AS_COUNT(worker->connections),
                MT_AS_COUNT(worker->open_connections));
    }
    if (layout->widest_bytes > 0) {
        write_parts(out, layout, worker);
    }
    if (mt_length(worker->running)) {
        mt_puts(out, "<tr class=sequel><td class=\"text muted\">running<td class=text colspan=12>");
        mt_html_running(out, worker->running);
    }
    mt_puts(out, "\n");
}

static void write_head(const mt_output *out, const table *layout)
{
    mt_puts(out, "<thead><tr><th class=text>Process<th>Size<small>at most</small>"
                 "<th>Growth<small>per hour</small><th>PSS<small>RSS</small><th>Requests");
    mt_puts(out, layout->are_children ? "<th>Connections<small>open</small>" : "");
    mt_puts(out, layout->widest_bytes > 0 ? "<th class=text>Made of" : "");
    for (size_t i = 0; layout->widest_bytes > 0 && i < MT_COUNT_OF(parts); i++) {
        if (layout->has_part[i]) {
            mt_html(out, "<th><span class=\"key %s\">%s</span>", parts[i].tone, parts[i].title);
        }
    }
    mt_puts(out, "</thead>\n");
}

static void write_table(const mt_output *out, const mt_page *page, const char *id,
                        const mt_list *workers)
{
    table layout = {&page->snapshot->server, .are_children = workers == page->snapshot->children};
    MT_EACH (const mt_child, worker, workers) {
        double bytes = 0;
        for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
            bytes += part_bytes(worker, i);
            int64_t part = MT_MEMBER(int64_t, worker, &parts[i]);
            layout.has_part[i] |= part != MT_ABSENT && part != 0;
        }
        layout.widest_bytes = fmax(layout.widest_bytes, bytes);
    }
    int count = mt_length(workers);
    mt_list shown = mt_html_slice(workers, 0, mt_html_shown(page, id, count, WORKERS_IN_SIGHT));
    mt_html_table(out, "Workers, largest first");
    write_head(out, &layout);
    mt_html_each(out, &shown, write_worker, &layout);
    mt_puts(out, "</table></div>");
    mt_html_show_all(out, page, id, shown.nelts, count);
}

static int compare_pids(const void *one, const void *other)
{
    int64_t a = ((const mt_child *)one)->pid, b = ((const mt_child *)other)->pid;
    return (a > b) - (a < b);
}

/* The largest have colours, in the order of their pids, so that none changes when it passes
 * another. */
static void write_chart(const mt_output *out, const mt_list *workers, int64_t now)
{
    mt_list *lines = apr_array_make(out->pool, mt_length(workers), sizeof(mt_chart_line));
    mt_list *ordered = mt_length(workers) ? apr_array_copy(out->pool, workers) : NULL;
    if (ordered) {
        qsort(ordered->elts, (size_t)mt_min(ordered->nelts, WORKERS_IN_SIGHT), sizeof(mt_child),
              compare_pids);
    }
    MT_EACH (const mt_child, worker, ordered) {
        mt_chart_line line = {MT_AS_TEXT("process %" APR_INT64_T_FMT, worker->pid),
                              mt_html_tone(lines->nelts), &worker->anon_history,
                              worker->anon_bytes};
        APR_ARRAY_PUSH(lines, mt_chart_line) = line;
    }
    mt_puts(out, "<div class=card>");
    mt_html_chart(out, mt_list_item(lines, 0), lines->nelts, now);
    mt_puts(out, "</div>\n");
}

static void write_backend(const mt_output *out, const void *item, const void *context)
{
    const mt_backend *backend = item;
    const mt_page *page = context;
    const char *name = MT_AS_TEXT("%s %s", backend->kind, backend->name);
    const char *id = MT_AS_TEXT("backend-%" APR_UINT64_T_HEX_FMT, mt_hash(0, name, strlen(name)));
    mt_html(out, "<div id=%s><h3>%s <small>%s in %s; %s</small></h3>\n", id, name,
            MT_AS_BYTES(backend->anon_bytes),
            MT_AS_SOME(mt_length(backend->workers), "worker", "workers"),
            backend->agent ? "its agent measures each request"
                           : "it has no agent, so its requests are not measured");
    if (backend->notice) {
        mt_html(out, "<p class=\"card notice\">%s</p>\n", backend->notice);
    }
    if (mt_length(backend->workers)) {
        mt_puts(out, "<div class=halves>");
        write_chart(out, backend->workers, page->snapshot->server.time);
        mt_html_backend_sizing(out, backend);
        mt_puts(out, "</div>");
        write_table(out, page, id, backend->workers);
    }
    else if (backend->sizing.worker_bytes > 0) {
        mt_html_backend_sizing(out, backend);
    }
    mt_puts(out, "</div>\n");
}

void mt_html_workers(const mt_output *out, const mt_page *page)
{
    const mt_snapshot *snapshot = page->snapshot;
    const mt_server *server = &snapshot->server;
    mt_html_section(out, "workers", "Workers", "how large they are, and how many would fit");
    mt_html_each(out, snapshot->backends, write_backend, page);
    mt_html(out, "<div id=children><h3>httpd <small>%s in %s", MT_AS_BYTES(server->anon_bytes),
            MT_AS_SOME(mt_length(snapshot->children), "child", "children"));
    if (server->pss_bytes != MT_ABSENT) {
        mt_html(out, "; PSS %s", MT_AS_BYTES(server->pss_bytes));
    }
    mt_puts(out, "</small></h3>\n<div class=halves>");
    write_chart(out, snapshot->children, server->time);
    mt_html_sizing(out, page);
    mt_puts(out, "</div>");
    write_table(out, page, "children", snapshot->children);
    mt_puts(out, "</div>\n");
    mt_html_plan(out, snapshot);
    mt_puts(out, "</section>\n");
}
