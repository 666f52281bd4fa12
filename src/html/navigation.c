/* The header and the footer. */
#include "html/sections.h"

enum { REFRESH_SECONDS = 10 };

typedef struct {
    const char *id, *title;
    bool is_there;
} section_link;

static void write_links(const mt_output *out, const section_link *links, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (links[i].is_there) {
            mt_html(out, "<a href=#%s>%s</a> ", links[i].id, links[i].title);
        }
    }
}

static void write_overview_links(const mt_output *out, const mt_page *page)
{
    const mt_snapshot *snapshot = page->snapshot;
    const section_link links[] = {{"routes", "Routes", true},
                                  {"worst", "Worst requests", mt_length(snapshot->worst)},
                                  {"inspections", "Inspections", snapshot->server.inspectable},
                                  {"workers", "Workers", true},
                                  {"deaths", "Deaths", mt_length(snapshot->deaths)},
                                  {"runs", "Earlier runs", mt_html_has_runs(snapshot)},
                                  {"traces", "Traces", mt_html_has_traces(page)},
                                  {"profile", "Profile", mt_html_has_profile(page)},
                                  {"probes", "Probes", true},
                                  {"legend", "Legend", true}};
    write_links(out, links, MT_COUNT_OF(links));
}

static void write_route_links(const mt_output *out, const mt_page *page)
{
    const section_link links[] = {{"holders", "Holders", mt_length(page->route->holders)},
                                  {"culprits", "Other lines", mt_length(page->route->culprits) > 1},
                                  {"kept", "Kept", true},
                                  {"peaks", "Peaks", true},
                                  {"history", "History", mt_html_has_hours(page->route)},
                                  {"worst", "Worst requests", mt_length(page->route->worst)},
                                  {"traces", "Traces", mt_html_has_traces(page)},
                                  {"profile", "Profile", mt_html_has_profile(page)},
                                  {"measures", "Measures", true}};
    write_links(out, links, MT_COUNT_OF(links));
}

static void write_refresh(const mt_output *out, const mt_page *page)
{
    int64_t seconds = page->address.refresh_seconds;
    mt_address toggled = page->address;
    toggled.refresh_seconds = seconds ? 0 : REFRESH_SECONDS;
    mt_html(out, "<a id=refresh class=\"button %s\" href=\"%s\">%s</a>", seconds ? "on" : "",
            mt_html_link(out->pool, toggled), seconds ? "Stop refreshing" : "Keep refreshing");
}

void mt_html_header(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    mt_address home = {.view.all_time = page->address.view.all_time,
                       .refresh_seconds = page->address.refresh_seconds};
    mt_html(out,
            "<header><a class=brand href=\"%s\">mod_memtrack</a> <span class=host>%s</span>\n"
            "<nav aria-label=Sections>",
            mt_html_link(out->pool, home), server->host);
    if (!page->is_route_past) {
        (page->route ? write_route_links : write_overview_links)(out, page);
    }
    mt_puts(out, "</nav>");
    write_refresh(out, page);
    mt_html(out,
            "<p id=stale class=banner role=alert hidden>The page could not be refreshed. "
            "These figures are from %s.</p>",
            MT_AS_TIME(server->time));
    if (page->route) {
        mt_html(out,
                "<p id=gone class=banner role=alert hidden><span>This route has left the table, as "
                "after a reset or a restart. These figures are from %s. <a href=\"%s#routes\">See "
                "the other routes</a></span></p>",
                MT_AS_TIME(server->time), mt_html_route_link(out->pool, page, NULL));
    }
    mt_puts(out, "</header>\n");
}

void mt_html_footer(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    const mt_route *route = page->route;
    mt_address rows = {.view = page->address.view};
    if (route) {
        rows.view = (mt_view){.filter = MT_AS_TEXT("%s %s", route->method, route->route),
                              .handler = route->handler,
                              .vhost = route->vhost,
                              .all_time = rows.view.all_time};
    }
    const char *query = mt_html_link(out->pool, rows), *joint = query[1] ? "&" : "";
    mt_html(out,
            "<footer><span>mod_memtrack %s on httpd %s, %s MPM, at <time>%s</time></span>\n"
            "<nav aria-label=Formats><a href=\"%s%sjson\">JSON</a> <a href=\"%s%sauto\">Text</a> "
            "<a href=?prometheus>Prometheus</a> <a href=?health>Health</a></nav></footer>\n",
            server->version, server->httpd, server->mpm, MT_AS_TIME(server->time), query, joint,
            query, joint);
}
