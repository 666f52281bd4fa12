/* The answer at the top of a page, and the other findings beneath it. */
#include "html/parts.h"

#include <string.h>

/* With more than these in sight, the routes would be off the first screen. */
enum { FINDINGS_IN_SIGHT = 5 };

static void write_reasons(const mt_output *out, const mt_page *page, const mt_finding *finding)
{
    mt_html(out, "<p>%s</p>\n<p><b>What to do.</b> %s", finding->evidence, finding->advice);
    if (finding->route_id && !page->route) {
        mt_html(out, " <a class=onward href=\"%s\">Open the route</a>",
                mt_html_query(out->pool, page, page->view, finding->route_id));
    }
    mt_puts(out, "</p>\n");
}

void mt_html_answer(const mt_output *out, const mt_page *page, const char *sentence,
                    const mt_finding *finding)
{
    const char *kind = finding ? finding->kind : "ok";
    mt_html(out, "<div class=\"card answer %s\">", kind);
    mt_html_badge(out, kind);
    mt_html(out, "\n<h1>%s</h1>\n", sentence);
    if (finding) {
        write_reasons(out, page, finding);
    }
    mt_puts(out, "</div>\n");
}

static void write_finding(const mt_output *out, const void *item, const void *page)
{
    const mt_finding *finding = item;
    mt_html(out, "<details id=\"%s-%s\"><summary>", finding->kind,
            finding->route_id ? finding->route_id : "finding");
    mt_html_badge(out, finding->kind);
    mt_html(out, " <span>%s</span></summary>\n", finding->text);
    write_reasons(out, page, finding);
    mt_puts(out, "</details>\n");
}

/* Shares the items of `list` from `from` up to `to`. */
static mt_list slice(const mt_list *list, int from, int to)
{
    return (mt_list){
        .elt_size = list->elt_size, .nelts = to - from, .elts = mt_list_item(list, from)};
}

void mt_html_findings(const mt_output *out, const mt_page *page)
{
    const char *summary = page->snapshot->server.summary;
    const mt_list *findings = page->snapshot->findings;
    int count = mt_length(findings);
    const mt_finding *top = count ? mt_list_item(findings, 0) : NULL;
    int first = top && strstr(summary, top->text) ? 1 : 0;
    mt_html_answer(out, page, summary, first ? top : NULL);
    if (first == count) {
        return;
    }
    int fold = count - first > FINDINGS_IN_SIGHT + 1 ? first + FINDINGS_IN_SIGHT : count;
    mt_list in_sight = slice(findings, first, fold), folded = slice(findings, fold, count);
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
