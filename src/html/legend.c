/* How to read the page. */
#include "html/parts.h"

static const char *const verdicts[] = {
    [MT_GROWING] = ("It keeps more with each request. That is a leak, or a cache that is still "
                    "filling."),
    [MT_SPIKE] = "A request needed MemTrackGreedy or more at once, and then gave most of it back.",
    [MT_PLATEAU] = "It keeps 1 MiB or more, but that has stopped rising or has a limit.",
    [MT_EXTERNAL] = "It runs in a process that has no agent. The figures are only httpd's share.",
    [MT_OK] = "None of those, after enough requests to tell."};

static const char marks[] =
    "<dt><span class=\"badge too\">too early</span>"
    "<dd>It has had no spike, and too few requests to tell whether it leaks."
    "<dt><span class=\"badge no\">no spike</span>"
    "<dd>It has had no spike. Whether it leaks is not measured."
    "<dt><span class=\"badge suspected\">suspected</span><dd>It may leak, but that is not sure yet."
    "<dt><span class=\"badge fixed\">fixed</span>"
    "<dd>It grew or spiked until its culprit's file was changed, and not since."
    "<dt><span class=\"badge paused\">paused</span>"
    "<dd>It grew before a reload and not since, but its culprit's file is unchanged."
    "<dt><small class=mark>3 spikes</small><dd>That many requests reached MemTrackGreedy."
    "<dt><small class=mark>3 out of memory</small><dd>That many died at PHP's memory_limit."
    "<dt><small class=mark>12&times; average</small>"
    "<dd>Its requests allocate that many times as much as all others do."
    "<dt><small>3 grew a worker</small>"
    "<dd>That many requests left their worker larger without a spike, as warm-up does. JSON "
    "counts them and the spikes together as <code>greedy</code>."
    "<dt>&ndash;<dd>Not measured or not yet known, which is not the same as zero.</dl>\n"
    "<h3>What a worker is made of</h3><dl>"
    "<dt>At birth<dd>Start-up, and what it has from its parent."
    "<dt>Kept<dd>Left behind by requests that have ended."
    "<dt>Running<dd>Held by the requests that are running now."
    "<dt>Background<dd>Allocated outside any request, and still held."
    "<dt>Pool cache<dd>APR's blocks for connections, and its free lists (see MaxMemFree)."
    "<dt>Unseen<dd>The rest: malloc's free space, stacks and what the probes miss. It is negative "
    "where memory is allocated but not resident.";

static const char own_columns[] =
    "<dt>Line<dd>The line of your own code that holds most of the leak or the peak."
    "<dt>Holder<dd>In Python and Ruby, what still refers to the memory. It is <i>level</i>, "
    "<i>rising</i> but not for long enough to be sure, <i>growing</i>, or a <i>cache</i> with a "
    "limit."
    "<dt>Kept<dd>Allocated by the route and still held after its requests ended. It is estimated "
    "from samples. The curve is its history."
    "<dt>Growth<dd>How fast that has risen lately."
    "<dt>Overlapped<dd>Requests that shared their worker with another. Their RSS and virtual "
    "changes may be the other's. All other figures are their own.";

void mt_html_legend(const mt_output *out)
{
    mt_puts(out, "<details id=legend><summary><h2>Legend <small>how to read the page</small></h2>"
                 "</summary>\n<div class=\"card halves legend\"><div><h3>Verdicts and marks</h3>"
                 "<dl>\n");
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
            "</dl><p class=muted>A cell has two figures, which its column's heading names. Its bar "
            "compares the upper one with the rest of the column.</p></div></div></details>\n");
}
