/* The server's earlier runs: how each ended, and what was wrong at the time. */
#include "html/sections.h"

static void write_route(const mt_output *out, const mt_route *route)
{
    mt_puts(out, "<tr><td class=\"text name\">");
    mt_html_request(out, NULL, route->method, route->route, NULL);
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

static void write_routes(const mt_output *out, const mt_list *routes)
{
    mt_puts(out, "<h3>Routes in trouble</h3>");
    mt_html_table(out, "Routes in trouble");
    mt_puts(out, "<thead><tr><th class=text>Route<th class=text>Verdict<th class=text>Line"
                 "<th>Kept<th>Peak<th>Requests</thead>\n");
    MT_EACH (const mt_route, route, routes) {
        write_route(out, route);
    }
    mt_puts(out, "</table></div>\n");
}

static void write_run(const mt_output *out, const void *item, const void *latest)
{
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
        write_routes(out, run->routes);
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

void mt_html_runs(const mt_output *out, const mt_list *runs)
{
    if (mt_length(runs)) {
        mt_html_section(out, "runs", "Earlier runs", "from each start of httpd to its end");
        mt_puts(out, "<div class=\"card findings\">\n");
        mt_html_each(out, runs, write_run, mt_list_item(runs, 0));
        mt_puts(out, "</div></section>\n");
    }
}
