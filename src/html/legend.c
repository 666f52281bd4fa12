/* How to read the page. */
#include "html/parts.h"

static const char *const verdicts[] = {
    [MT_GROWING] = ("What it keeps is still rising in some child: a leak, a cache that is still "
                    "filling, or garbage that has not been collected once yet."),
    [MT_SPIKE] = "It peaks at MemTrackGreedy or above, and keeps under a quarter of that.",
    [MT_PLATEAU] = "It keeps 1 MiB or more, with no steady rise.",
    [MT_EXTERNAL] = "Its work runs in another process, and the figures are only httpd's share.",
    [MT_OK] = "None of those, as far as the probes can see."};

static const char marks[] =
    "<dt><small class=mark>12&times; average</small>"
    "<dd>Its requests allocate that many times as much, in pools and heap, as all others do."
    "<dt><small class=mark>3 greedy</small>"
    "<dd>Requests that peaked at MemTrackGreedy, or ran alone and left their child larger."
    "<dt>&ndash;<dd>Not measured, which is not the same as zero.</dl>\n"
    "<h3>A child's size</h3><dl>"
    "<dt>At birth<dd>Start-up, and what it has from the parent."
    "<dt>Kept, Running<dd>Owned by routes, and by the requests running now."
    "<dt>Background<dd>Allocated outside any request, and still held."
    "<dt>Pool cache<dd>APR's blocks for connections and in free lists (see MaxMemFree)."
    "<dt>Unseen<dd>The rest: malloc's free space, stacks and what the probes miss. It is negative "
    "where memory is allocated but not resident.";

static const char own_columns[] =
    "<dt>Kept<dd>Allocated by the route and still held after its requests ended, whoever frees it "
    "later. The heap's share is estimated from samples. The line is its history."
    "<dt>Growth<dd>The recent slope of what it keeps."
    "<dt>Overlapped<dd>Requests that shared their child with another. Their RSS and virtual "
    "changes may be the other's; all other figures are their own.";

void mt_html_legend(const mt_output *out)
{
    mt_html_section(out, "legend", "Legend", "how to read the page");
    mt_puts(out, "<div class=\"card halves legend\"><div><h3>Verdicts and marks</h3><dl>\n");
    for (int verdict = MT_GROWING; verdict >= MT_OK; verdict--) {
        mt_puts(out, "<dt>");
        mt_html_badge(out, mt_verdict_names[verdict]);
        mt_html(out, "<dd>%s\n", verdicts[verdict]);
    }
    mt_printf(out, "%s</dl></div>\n<div><h3>Columns</h3><dl>%s", marks, own_columns);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (!mt_is_reported(measure)) {
            mt_html(out, "<dt>%s<dd>%s.\n", mt_measures[measure].title,
                    mt_measures[measure].meaning);
        }
    }
    mt_puts(out,
            "</dl><p class=muted>A cell shows the maximum above the mean. Its bar compares the "
            "upper figure with the rest of the column.</p></div></div></section>\n");
}
