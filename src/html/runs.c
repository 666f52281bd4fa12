/* The server's earlier runs: how each ended, and what was wrong at the time. */
#include "html/sections.h"

#include <string.h>

#include "model/route.h"

static void write_route(const mt_output *out, const mt_page *page, const mt_route *route)
{
    mt_puts(out, "<tr><td class=\"text name\">");
    mt_html_request(out, page, route->method, route->route, route->id);
    mt_puts(out, "<td class=text>");
    mt_html_badge(out, mt_verdict_names[route->verdict]);
    if (route->troubled_since != MT_ABSENT) {
        mt_html(out, "<small>since the hour from %s</small>", MT_AS_TIME(route->troubled_since));
    }
    mt_puts(out, "<td class=\"text name\">");
    if (mt_length(route->culprits)) {
        mt_html_culprit_line(out, mt_list_item(route->culprits, 0));
    }
    mt_html(out, "<td>%s<td>%s<td>%s\n", MT_AS_BYTES(route->kept_bytes),
            MT_AS_BYTES(mt_need_bytes(route->max)), MT_AS_COUNT(route->requests));
}

static void write_routes(const mt_output *out, const mt_page *page, const mt_list *routes)
{
    mt_puts(out, "<h3>Routes in trouble</h3>");
    mt_html_table(out, "Routes in trouble");
    mt_puts(out, "<thead><tr><th class=text>Route<th class=text>Verdict<th class=text>Line"
                 "<th>Kept<th>Peak<th>Requests</thead>\n");
    MT_EACH (const mt_route, route, routes) {
        write_route(out, page, route);
    }
    mt_puts(out, "</table></div>\n");
}

static void write_run(const mt_output *out, const void *item, const void *context)
{
    const mt_page *page = context;
    const mt_run *latest = mt_list_item(page->snapshot->previous_runs, 0);
    const mt_run *run = item;
    mt_html(out, "<details id=run-%" APR_INT64_T_FMT "%s><summary>", run->since,
            run == latest && run->ended == MT_KILLED ? " open" : "");
    mt_html_badge(out, mt_ending_names[run->ended]);
    mt_html(out, " <span>%s to %s. Its workers had %s%s, the largest %s.</span></summary>\n",
            MT_AS_TIME(run->since), MT_AS_TIME(run->until), run->estimated ? "about " : "",
            MT_AS_BYTES(run->anon_bytes), MT_AS_BYTES(run->largest_anon_bytes));
    mt_puts(out, "<div class=reasons>");
    if (mt_length(run->running)) {
        mt_puts(out, "<h3>Running at the end</h3>");
        mt_html_running(out, run->running);
    }
    if (mt_length(run->routes)) {
        write_routes(out, page, run->routes);
    }
    else {
        mt_puts(out, "<p class=muted>No route was in trouble.</p>");
    }
    if (mt_length(run->deaths)) {
        mt_puts(out, "<h3>Its last deaths</h3>");
        mt_html_deaths_table(out, run->deaths);
    }
    mt_puts(out, "</div></details>\n");
}

bool mt_html_has_runs(const mt_snapshot *snapshot)
{
    bool has_notice = false;
    MT_EACH (const mt_notice, notice, snapshot->server.notices) {
        has_notice |= !strcmp(notice->subject, "state");
    }
    return has_notice || mt_length(snapshot->previous_runs);
}

void mt_html_runs(const mt_output *out, const mt_page *page)
{
    const mt_snapshot *snapshot = page->snapshot;
    if (!mt_html_has_runs(snapshot)) {
        return;
    }
    mt_html_section(out, "runs", "Earlier runs", "from each start of httpd to its end");
    mt_html_notices(out, &snapshot->server, "state");
    if (mt_length(snapshot->previous_runs)) {
        mt_puts(out, "<div class=\"card findings\">\n");
        mt_html_each(out, snapshot->previous_runs, write_run, page);
        mt_puts(out, "</div>");
    }
    mt_puts(out, "</section>\n");
}

static void write_past_route(const mt_output *out, const mt_run *run, const mt_route *route,
                             bool is_open)
{
    mt_html(out, "<details id=run-%" APR_INT64_T_FMT "%s><summary>", run->since,
            is_open ? " open" : "");
    mt_html_badge(out, mt_verdict_names[route->verdict]);
    mt_html(out, " <span>In the run that was %s, as of %s.</span></summary>\n<div class=reasons>",
            mt_ending_names[run->ended], MT_AS_TIME(run->until));
    mt_html(out, "<p>After %s it kept %s, and the largest had taken %s.</p>\n",
            MT_AS_SOME(route->requests, "request", "requests"), MT_AS_BYTES(route->kept_bytes),
            MT_AS_BYTES(mt_need_bytes(route->max)));
    MT_EACH (const mt_culprit, culprit, route->culprits) {
        mt_html_culprit(out, culprit, false);
    }
    mt_puts(out, "</div></details>\n");
}

void mt_html_route_runs(const mt_output *out, const mt_page *page)
{
    bool is_first = true;
    MT_EACH (const mt_run, run, page->snapshot->previous_runs) {
        const mt_route *route = mt_route_find(run->routes, page->route->id);
        if (!route) {
            continue;
        }
        if (is_first) {
            mt_html_section(out, "runs", "Earlier runs", "in which this route was in trouble");
            mt_puts(out, "<div class=\"card findings\">\n");
        }
        write_past_route(out, run, route, is_first);
        is_first = false;
    }
    mt_puts(out, is_first ? "" : "</div></section>\n");
}
