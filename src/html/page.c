/* The order of the overview's sections, and what it says about the server as a whole. */
#include "html/page.h"

#include "html/chart.h"
#include "html/sections.h"

enum {
    /* While a profile runs, its result comes in by itself. */
    PROFILING_REFRESH_SECONDS = 2,
    /* The samples of its last requests come a little after its end. */
    LATE_SAMPLE_SECONDS = 4,
    /* After this, only the sections' headings mention a reset. */
    RESET_NEWS_SECONDS = 600
};

static void write_sizes_over_time(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_server *server = &snapshot->server;
    mt_list *lines = apr_array_make(out->pool, 2, sizeof(mt_chart_line));
    APR_ARRAY_PUSH(lines, mt_chart_line) =
        (mt_chart_line){"kept by routes", "owned", &server->kept_history, server->kept_bytes};
    APR_ARRAY_PUSH(lines, mt_chart_line) = (mt_chart_line){
        "httpd's children", mt_html_tone(0), &server->anon_history, server->anon_bytes};
    for (int rank = 1; rank <= mt_length(snapshot->backends); rank++) {
        MT_EACH (const mt_backend, backend, snapshot->backends) {
            if (mt_length(backend->workers) &&
                mt_html_backend_rank(snapshot, backend->name) == rank) {
                APR_ARRAY_PUSH(lines, mt_chart_line) = (mt_chart_line){
                    MT_AS_TEXT("%s %s", backend->kind, backend->name), mt_html_tone(rank),
                    &backend->anon_history, backend->anon_bytes};
            }
        }
    }
    mt_html_chart(out, mt_list_item(lines, 0), lines->nelts, server->time);
}

/* The server's own count goes on through a reset, which empties the list. */
static void write_death_count(const mt_output *out, const mt_page *page)
{
    if (!page->was_reset) {
        mt_html_tile(out, "Deaths", MT_AS_COUNT(page->snapshot->server.deaths), "since the start");
        return;
    }
    mt_html_tile(
        out, "Deaths",
        MT_AS_TEXT("%d%s", mt_length(page->snapshot->deaths), page->lists_all_deaths ? "" : "+"),
        "since the reset");
}

static void write_server(const mt_output *out, const mt_page *page)
{
    const mt_snapshot *snapshot = page->snapshot;
    const mt_server *server = &snapshot->server;
    int64_t bytes = server->anon_bytes, workers = mt_length(snapshot->children);
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        bytes = mt_add(bytes, backend->anon_bytes);
        workers += mt_length(backend->workers);
    }
    mt_puts(out, "<section id=server class=card aria-label=Server>\n<dl class=tiles>\n");
    mt_html_tile(out, "Size of workers", MT_AS_BYTES(bytes),
                 MT_AS_SOME(workers, "process", "processes"));
    mt_html_tile(out, "Kept by routes", MT_AS_BYTES(server->kept_bytes),
                 MT_AS_SOME(server->routes, "route", "routes"));
    mt_html_tile(out, "Requests", MT_AS_COUNT(server->requests), mt_html_period(out->pool, page));
    write_death_count(out, page);
    if (server->retired > 0) {
        mt_html_tile(out, "Retired", MT_AS_COUNT(server->retired), "by MemTrackRetire");
    }
    mt_puts(out, "</dl>\n");
    write_sizes_over_time(out, snapshot);
    mt_puts(out, "</section>\n");
}

static void write_overview(const mt_output *out, const mt_page *page)
{
    mt_puts(out, "<div class=top><div id=findings>\n");
    mt_html_findings(out, page);
    mt_puts(out, "</div>\n");
    write_server(out, page);
    mt_puts(out, "</div>\n");
    mt_html_routes_section(out, page);
    mt_html_worst(out, page, page->snapshot->worst);
    mt_html_inspections(out, page);
    mt_html_workers(out, page);
    mt_html_deaths(out, page);
    mt_html_runs(out, page);
    mt_html_traces(out, page);
    mt_html_profile(out, page);
    mt_puts(out, "<div class=halves>\n");
    mt_html_probes(out, page->snapshot);
    mt_html_parent(out, page->snapshot);
    mt_puts(out, "</div>\n");
    mt_html_legend(out);
}

static void write_reset(const mt_output *out, const mt_server *server)
{
    int64_t age_seconds = mt_subtract(server->time, server->since);
    if (age_seconds < RESET_NEWS_SECONDS) {
        mt_html(out,
                "<p id=reset class=banner role=status><span><b>The statistics were reset</b> at "
                "%s, %s ago. Memory that routes still keep stays on the page.</span></p>\n",
                MT_AS_TIME(server->since), MT_AS_SECONDS(age_seconds));
    }
}

void mt_html_page(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    mt_html_begin(out,
                  MT_AS_TEXT("%s · %s · mod_memtrack",
                             page->route ? page->route->route : mt_verdict_names[server->verdict],
                             server->host));
    mt_html_header(out, page);
    bool is_profiling =
        page->demand.seconds_left ||
        (page->demand.end_time && server->time < page->demand.end_time + LATE_SAMPLE_SECONDS);
    int64_t seconds = is_profiling ? PROFILING_REFRESH_SECONDS : page->address.refresh_seconds;
    mt_html(out, seconds ? "<main data-refresh=%" APR_INT64_T_FMT ">\n" : "<main>\n", seconds);
    if (page->was_reset) {
        write_reset(out, server);
    }
    (page->route ? mt_html_route_page : write_overview)(out, page);
    mt_html_demand(out, page);
    mt_puts(out, "</main>\n");
    mt_html_footer(out, page);
    mt_html_end(out);
}

void mt_html_problem(const mt_output *out, const char *message, const char *back)
{
    mt_html_begin(out, "That did not work · mod_memtrack");
    mt_puts(out, "<header><a class=brand href=?>mod_memtrack</a></header>\n<main>");
    mt_html(out,
            "<div class=\"card answer problem\"><h1>That did not work.</h1><p>%s</p>"
            "<p><a class=button href=\"%s\">Back to the status page</a></p></div></main>\n",
            message, back);
    mt_html_end(out);
}
