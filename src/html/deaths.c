/* Workers that were killed or crashed, and what they were running. */
#include "html/sections.h"

static void write_death(const mt_output *out, const void *item, const void *context)
{
    const mt_death *death = item;
    mt_html(out,
            "<tr><td class=text>%s<small>process %" APR_INT64_T_FMT "</small>"
            "<td class=\"text name\">",
            death->backend ? death->backend : "httpd", death->pid);
    int listed = mt_length(death->running);
    if (listed) {
        mt_html_running(out, death->running);
    }
    else {
        mt_html(out, "<span class=muted>%s</span>",
                !death->running_requests ? "no request"
                : death->backend         ? "not known: an agent tells only of large requests"
                                         : "not known");
    }
    if (death->running_requests > listed) {
        mt_html(out, "<span class=muted>and %s more; %s in all</span>",
                MT_AS_COUNT(death->running_requests - listed), MT_AS_BYTES(death->running_bytes));
    }
    mt_html(out, "<td>%s%s<td>%s<td>%s<td>%s\n", death->estimated ? "about " : "",
            MT_AS_BYTES(death->anon_bytes), MT_AS_BYTES(death->kept_bytes),
            MT_AS_COUNT(death->requests), MT_AS_TIME(death->time));
}

void mt_html_deaths_table(const mt_output *out, const mt_list *deaths)
{
    mt_html_table(out, "Deaths");
    mt_puts(out, "<thead><tr><th class=text>Worker of<th class=\"text name\">Was running"
                 "<th>Last size<th>Kept<th>Requests<th>Time</thead>\n");
    mt_html_each(out, deaths, write_death, NULL);
    mt_puts(out, "</table></div>");
}

void mt_html_deaths(const mt_output *out, const mt_page *page)
{
    if (mt_length(page->snapshot->deaths)) {
        mt_html_section(out, "deaths", "Deaths",
                        page->lists_all_deaths ? "workers that were killed or crashed"
                                               : "the latest workers that were killed or crashed");
        mt_html_deaths_table(out, page->snapshot->deaths);
        mt_puts(out, "</section>\n");
    }
}
