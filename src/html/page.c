/* The order of the overview's sections, and what it says about the server as a whole. */
#include "html/page.h"

#include "html/parts.h"

#include "html/chart.h"

static void write_header(const mt_output *out, const mt_page *page)
{
    const mt_snapshot *snapshot = page->snapshot;
    mt_html(out, "<header><a class=brand href=\"%s\">mod_memtrack</a> <span>%s</span>\n<nav>",
            mt_html_query(out->pool, page, (mt_view){.all_time = page->view.all_time}, NULL),
            snapshot->server.host);
    const struct {
        const char *id, *title;
        bool is_there;
    } sections[] = {
        {"routes", "Routes", true},     {"worst", "Worst requests", mt_length(snapshot->worst)},
        {"children", "Children", true}, {"deaths", "Deaths", mt_length(snapshot->deaths)},
        {"sizing", "Sizing", true},     {"traces", "Traces", mt_length(snapshot->traces)},
        {"probes", "Probes", true},     {"legend", "Legend", true}};
    const char *overview = page->route ? mt_html_query(out->pool, page, page->view, NULL) : "";
    for (size_t i = 0; i < MT_COUNT_OF(sections); i++) {
        if (sections[i].is_there) {
            mt_html(out, "<a href=\"%s#%s\">%s</a> ", overview, sections[i].id, sections[i].title);
        }
    }
    mt_puts(out, "</nav></header>\n");
}

static void write_footer(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    mt_page toggled = *page;
    toggled.refresh_seconds = page->refresh_seconds ? 0 : 10;
    mt_html(out,
            "<footer><span>mod_memtrack %s on httpd %s, %s MPM, at %s</span>\n"
            "<nav><a href=\"%s\">%s</a> <a href=?json>JSON</a> <a href=?auto>Text</a> "
            "<a href=?prometheus>Prometheus</a> <a href=?health>Health</a></nav></footer>\n",
            server->version, server->httpd, server->mpm, mt_html_time(out->pool, server->time),
            mt_html_query(out->pool, &toggled, page->view, page->route ? page->route->id : NULL),
            page->refresh_seconds ? "Stop refreshing" : "Keep refreshing");
}

static void write_server(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_server *server = &snapshot->server;
    mt_puts(out, "<section id=server class=card>\n<dl class=tiles>\n");
    mt_html_tile(out, "Size of children", MT_AS_BYTES(server->anon_bytes),
                 apr_psprintf(out->pool, server->pss_bytes == MT_ABSENT ? "%s" : "%s, PSS %s",
                              MT_AS_SOME(mt_length(snapshot->children), "child", "children"),
                              MT_AS_BYTES(server->pss_bytes)));
    mt_html_tile(out, "Kept by routes", MT_AS_BYTES(server->kept_bytes),
                 MT_AS_SOME(server->routes, "route", "routes"));
    mt_html_tile(out, "Requests", MT_AS_COUNT(server->requests), mt_html_period(out->pool, server));
    mt_html_tile(out, "Deaths", MT_AS_COUNT(server->deaths), "since the start");
    mt_puts(out, "</dl>\n");
    const mt_curve series[] = {
        {"size of children", "size", &server->anon_history, server->anon_bytes},
        {"kept by routes", "owned", &server->kept_history, server->kept_bytes}};
    mt_html_chart(out, series, MT_COUNT_OF(series), server->time);
    mt_puts(out, "</section>\n");
}

static void write_probes(const mt_output *out, const mt_server *server)
{
    mt_html_section(out, "probes", "Probes", "what is measured, and what is not");
    mt_puts(out, "<div class=card><dl class=tiles>\n");
    mt_html_tile(out, "Process", mt_probe_state_names[server->probes.process], "sizes of children");
    mt_html_tile(out, "Pools", mt_probe_state_names[server->probes.pools], "APR pools and buckets");
    mt_html_tile(out, "Heap", mt_probe_state_names[server->probes.heap], "malloc and mappings");
    mt_html_tile(out, "PHP", mt_probe_state_names[server->probes.php], "peaks of mod_php");
    mt_html_tile(
        out, "Displaced routes", MT_AS_COUNT(server->displaced_routes),
        apr_psprintf(out->pool, "the table has %s", MT_AS_SOME(server->max_routes, "row", "rows")));
    if (server->app_reports_refused > 0) {
        mt_html_tile(out, "Reports refused", MT_AS_COUNT(server->app_reports_refused),
                     "malformed or too large");
    }
    MT_EACH (const mt_gauge, gauge, server->gauges) {
        mt_html_tile(out, gauge->name, mt_html_gauge(out->pool, gauge), "a module's gauge");
    }
    mt_puts(out, "</dl>\n");
    MT_EACH (const mt_notice, notice, server->notices) {
        mt_html(out, "<p class=notice><b>%s</b> %s</p>\n", notice->subject, notice->text);
    }
    mt_puts(out, "</div></section>\n");
}

static void write_overview(const mt_output *out, const mt_page *page)
{
    mt_puts(out, "<div class=top><div id=findings>\n");
    mt_html_findings(out, page);
    mt_puts(out, "</div>\n");
    write_server(out, page->snapshot);
    mt_puts(out, "</div>\n");
    mt_html_routes_section(out, page);
    mt_html_worst(out, page, page->snapshot->worst);
    mt_html_children(out, page);
    mt_html_deaths(out, page);
    mt_puts(out, "<div class=halves>\n");
    mt_html_sizing(out, page);
    mt_html_parent(out, page->snapshot);
    mt_puts(out, "</div>\n");
    mt_html_traces(out, page);
    if (page->write_profile) {
        page->write_profile(out, page);
    }
    write_probes(out, &page->snapshot->server);
    mt_html_legend(out);
}

void mt_html_page(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    mt_html_begin(out,
                  apr_psprintf(out->pool, "%s · %s · mod_memtrack",
                               page->route ? page->route->route : mt_verdict_names[server->verdict],
                               server->host));
    write_header(out, page);
    mt_puts(out, "<main>\n");
    (page->route ? mt_html_route_page : write_overview)(out, page);
    mt_puts(out, "</main>\n");
    write_footer(out, page);
    mt_html_end(out);
}
