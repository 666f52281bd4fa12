/* What inspections have found: a route's holders, and each backend's heap by class. */
#include "html/sections.h"

enum { CLASSES_IN_SIGHT = 8 };

static void write_path(const mt_output *out, const mt_holder *holder)
{
    mt_puts(out, "<ol class=path aria-label=\"The path from a root\">");
    for (int i = 0; i < mt_length(holder->path); i++) {
        mt_puts(out, "<li>");
        mt_html_code(out, APR_ARRAY_IDX(holder->path, i, const char *));
    }
    mt_puts(out, "</ol>");
}

static const char *outlook(const mt_output *out, const mt_holder *holder)
{
    if (holder->trend == MT_HOLDER_CACHE) {
        return MT_AS_TEXT("%s of %s, %s when full", MT_AS_COUNT(holder->items),
                          MT_AS_SOME(holder->limit, "item", "items"),
                          MT_AS_BYTES(holder->full_bytes));
    }
    return holder->trend >= MT_HOLDER_RISING
               ? MT_AS_TEXT("%s per request",
                            mt_human(out->pool, MT_SIGNED_BYTES, holder->growth_bytes_per_request))
               : "";
}

static void write_holders(const mt_output *out, const mt_list *holders, bool has_paths)
{
    mt_html_table(out, "Holders");
    mt_puts(out, "<thead><tr><th class=\"text name\">Holder<th class=text>Trend<th>Holds<th>Objects"
                 "</thead>\n");
    MT_EACH (const mt_holder, holder, holders) {
        mt_puts(out, "<tr><td class=\"text name\">");
        mt_html_code(out, holder->name);
        mt_html(out, "<small>%s", holder->class ? holder->class : "");
        if (holder->location) {
            mt_html(out, "%s%s", holder->class ? ", " : "",
                    mt_html_short_location(holder->location));
        }
        mt_puts(out, "</small>");
        if (has_paths && mt_length(holder->path) > 1) {
            write_path(out, holder);
        }
        mt_puts(out, "<td class=text>");
        mt_html_badge(out, mt_holder_trend_names[holder->trend]);
        mt_html(out, "<small>%s</small><td>", outlook(out, holder));
        mt_html_figure(out, MT_BYTES, holder->bytes);
        mt_puts(out, "<td>");
        mt_html_figure(out, MT_COUNT, holder->objects);
    }
    mt_puts(out, "</table></div>\n");
}

void mt_html_route_holders(const mt_output *out, const mt_route *route)
{
    if (mt_length(route->holders)) {
        mt_html_section(out, "holders", "Holders", "where its memory piles up, in one worker");
        write_holders(out, route->holders, true);
        mt_puts(out, "</section>\n");
    }
}

static void write_classes(const mt_output *out, const mt_page *page,
                          const mt_inspection *inspection)
{
    int count = mt_length(inspection->classes);
    int shown = mt_html_shown(page, "inspections", count, CLASSES_IN_SIGHT);
    mt_html_table(out, "Classes");
    mt_puts(out, "<thead><tr><th class=\"text name\">Class<th>Size<th>Objects</thead>\n");
    for (int i = 0; i < shown; i++) {
        const mt_class *class = mt_list_item(inspection->classes, i);
        mt_puts(out, "<tr><td class=\"text name\">");
        mt_html_code(out, class->name);
        mt_puts(out, "<td>");
        mt_html_figure(out, MT_BYTES, class->bytes);
        mt_html_bar(out, class->bytes, inspection->reachable_bytes);
        mt_puts(out, "<td>");
        mt_html_figure(out, MT_COUNT, class->objects);
    }
    mt_puts(out, "</table></div>\n");
    mt_html_show_all(out, page, "inspections", shown, count);
}

static void write_inspection(const mt_output *out, const mt_page *page,
                             const mt_inspection *inspection)
{
    mt_html(out,
            "<div class=\"card inspection\"><h3>%s <small>worker %" APR_INT64_T_FMT ", %s ago, "
            "which paused for %s</small></h3>\n<dl class=tiles>\n",
            inspection->backend ? inspection->backend : "httpd", inspection->pid,
            MT_AS_SECONDS(mt_max(mt_subtract(page->snapshot->server.time, inspection->time), 0)),
            mt_human_micros(out->pool, inspection->pause_micros));
    mt_html_tile(out, "Size", MT_AS_BYTES(inspection->anon_bytes), "of the worker");
    mt_html_tile(out, "Reachable", MT_AS_BYTES(inspection->reachable_bytes), "objects in use");
    mt_html_tile(out, "Garbage", MT_AS_BYTES(inspection->garbage_bytes), "not yet collected");
    mt_html_tile(out, "Free", MT_AS_BYTES(inspection->free_bytes), "kept by malloc");
    mt_puts(out, "</dl>\n<div class=halves><div>");
    int count = mt_length(inspection->holders);
    mt_list holders =
        mt_html_slice(inspection->holders, 0,
                      mt_html_shown(page, "inspections", count, CLASSES_IN_SIGHT / 2 + 1));
    write_holders(out, &holders, mt_html_is_in_full(page, "inspections"));
    mt_puts(out, "</div><div>");
    write_classes(out, page, inspection);
    mt_puts(out, "</div></div></div>\n");
}

void mt_html_inspections(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    if (!server->inspectable) {
        return;
    }
    mt_html_section(out, "inspections", "Inspections", "what is in a Python or Ruby worker's heap");
    if (server->inspections_waiting > 0) {
        mt_puts(out, "<p class=muted role=status>An inspection has been asked for. It follows the "
                     "application's next request.</p>\n");
    }
    else if (page->is_admin) {
        mt_puts(out, "<form class=actions method=post action=#inspections>"
                     "<button name=action value=inspect>Inspect now</button></form>\n");
    }
    mt_html_notices(out, server, "inspections");
    if (!mt_length(page->snapshot->inspections)) {
        mt_puts(out,
                "<p class=muted>None yet. A worker is inspected by itself once it grows.</p>\n");
    }
    MT_EACH (const mt_inspection, inspection, page->snapshot->inspections) {
        write_inspection(out, page, inspection);
    }
    mt_puts(out, "</section>\n");
}
