/* The answer at the top of a page, and the other findings beneath it. */
#include "html/sections.h"

#include <string.h>

#include "model/route.h"

/* With more than these unfolded, what follows would be off the first screen. */
enum { FINDINGS_IN_SIGHT = 4, CALLS_IN_SIGHT = 24 };

void mt_html_open_answer(const mt_output *out, const char *kind, const char *sentence)
{
    mt_html(out, "<div id=answer class=\"card answer %s\" aria-label=\"%s\" role=group>", kind,
            sentence);
    mt_html_badge(out, kind);
    mt_puts(out, "\n<h1>");
    mt_html_wrapped(out, sentence);
    mt_puts(out, "</h1>\n");
}

/* Says when the trouble began. That is known only to the hour, so it is left out for the first
 * two. */
static void write_onset(const mt_output *out, const mt_route *route, int64_t now)
{
    enum { LEAST_AGE_SECONDS = 2 * 3600 };
    int64_t age_seconds = mt_subtract(now, route->troubled_since);
    if (route->troubled_since != MT_ABSENT && age_seconds >= LEAST_AGE_SECONDS) {
        mt_html(out, " It began about <b>%s ago</b>, in the hour from %s.",
                MT_AS_SECONDS(age_seconds), MT_AS_TIME(route->troubled_since));
    }
}

void mt_html_reasons(const mt_output *out, const mt_page *page, const mt_finding *finding)
{
    const mt_route *route =
        page->route ? page->route : mt_route_find(page->snapshot->routes, finding->route_id);
    if (route && mt_length(route->culprits)) {
        mt_culprit first = APR_ARRAY_IDX(route->culprits, 0, mt_culprit);
        first.advice = first.advice && strstr(finding->advice, first.advice) ? NULL : first.advice;
        mt_html_culprit(out, &first, page->route && mt_length(first.stack) <= CALLS_IN_SIGHT);
    }
    mt_html(out, "<p>%s", finding->evidence);
    if (route) {
        write_onset(out, route, page->snapshot->server.time);
    }
    mt_html(out, "</p>\n<p><b>What to do.</b> %s", finding->advice);
    if (!strcmp(finding->kind, "killed")) {
        mt_puts(out, " <a class=onward href=#runs>See that run</a>");
    }
    if (route && !page->route) {
        mt_html(out, " <a class=onward href=\"%s\">Open the route</a>",
                mt_html_route_link(out->pool, page, route->id));
    }
    mt_puts(out, "</p>\n");
}

static void write_finding(const mt_output *out, const void *item, const void *page)
{
    const mt_finding *finding = item;
    mt_html(out, "<details id=\"%s-%s\"><summary>", finding->kind,
            finding->route_id ? finding->route_id : "finding");
    mt_html_badge(out, finding->kind);
    mt_puts(out, " <span>");
    mt_html_wrapped(out, finding->text);
    mt_html(out, "</span></summary>\n<div class=\"reasons %s\">", finding->kind);
    mt_html_reasons(out, page, finding);
    mt_puts(out, "</div></details>\n");
}

static void write_others(const mt_output *out, const mt_page *page, int first)
{
    const mt_list *findings = page->snapshot->findings;
    int count = findings->nelts;
    int fold = count - first > FINDINGS_IN_SIGHT + 1 ? first + FINDINGS_IN_SIGHT : count;
    mt_list in_sight = mt_html_slice(findings, first, fold);
    mt_list folded = mt_html_slice(findings, fold, count);
    mt_puts(out, "<div class=\"card findings\">\n");
    mt_html_each(out, &in_sight, write_finding, page);
    if (folded.nelts) {
        mt_html(out, "<details id=more-findings class=more><summary>%s more findings</summary>\n",
                MT_AS_COUNT(folded.nelts));
        mt_html_each(out, &folded, write_finding, page);
        mt_puts(out, "</details>\n");
    }
    mt_puts(out, "</div>\n");
}

static void write_first_step(const mt_output *out, const mt_page *page)
{
    mt_html(out,
            "<p><b>What to do.</b> Open a page of the site, or wait for visitors. Each URL then "
            "gets a row below. Requests for this page are not counted, nor are those under "
            "<code>MemTrack Off</code>.</p>\n"
            "<p>A spike shows with its first request. A leak takes a few hundred requests to "
            "tell from warm-up.%s</p>\n",
            page->address.refresh_seconds ? "" : " Press Keep refreshing to watch.");
}

void mt_html_findings(const mt_output *out, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    const mt_list *findings = page->snapshot->findings;
    const mt_finding *top = mt_length(findings) ? mt_list_item(findings, 0) : NULL;
    top = top && strstr(server->summary, top->text) ? top : NULL;
    bool is_idle = !top && server->requests <= 0;
    bool is_too_early = mt_html_is_too_early(page->snapshot->routes);
    const char *calm = is_too_early ? "too early" : "ok";
    mt_html_open_answer(out, top ? top->kind : is_idle ? "waiting" : calm, server->summary);
    if (top) {
        mt_html_reasons(out, page, top);
    }
    else if (is_idle) {
        write_first_step(out, page);
    }
    else if (is_too_early) {
        mt_html_wait_advice(out, page);
    }
    mt_puts(out, "</div>\n");
    int first = top ? 1 : 0;
    if (mt_length(findings) > first) {
        write_others(out, page, first);
    }
}
