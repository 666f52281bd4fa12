/* A trace as a tree that folds, on the status page and in the panel. */
#include "html/panel.h"

#include "html/sections.h"

static const char panel_style[] = {
#include "panel_style.inc"
    0};

/* A trace that has an interpreter's figures shows those in place of some of httpd's. */
typedef enum { ALWAYS, FOR_HTTPD, FOR_SCRIPTS } column_use;

#define AT(member) offsetof(mt_span_figures, member)
static const struct {
    const char *title;
    mt_unit unit;
    size_t offset;
    column_use use;
} figures[] = {{"Peak", MT_BYTES, AT(peak_bytes), ALWAYS},
               {"Time", MT_MICROS, AT(micros), ALWAYS},
               {"Pool", MT_BYTES, AT(pool_bytes), ALWAYS},
               {"Pool calls", MT_COUNT, AT(pool_calls), FOR_HTTPD},
               {"Heap", MT_BYTES, AT(heap_bytes), ALWAYS},
               {"Heap calls", MT_COUNT, AT(heap_calls), ALWAYS},
               {"Grows", MT_COUNT, AT(grows), FOR_HTTPD},
               {"Releases", MT_COUNT, AT(releases), FOR_HTTPD},
               {"Objects", MT_COUNT, AT(objects), FOR_SCRIPTS},
               {"GC runs", MT_COUNT, AT(gc_runs), FOR_SCRIPTS},
               {"GC time", MT_MICROS, AT(gc_micros), FOR_SCRIPTS}};

typedef struct {
    int64_t peak_bytes;
    column_use hidden;
} tree;

/* A part that ran in a backend can peak far above the request in httpd. */
/* NOLINTNEXTLINE(misc-no-recursion): spans nest */
static int64_t highest_peak(const mt_list *spans, int64_t bytes)
{
    MT_EACH (const mt_span, span, spans) {
        bytes = highest_peak(span->spans, mt_max(bytes, span->total.peak_bytes));
    }
    return bytes;
}

/* NOLINTNEXTLINE(misc-no-recursion): spans nest */
static bool has_script_figures(const mt_list *spans)
{
    MT_EACH (const mt_span, span, spans) {
        if (span->total.objects != MT_ABSENT || span->total.gc_runs != MT_ABSENT ||
            has_script_figures(span->spans)) {
            return true;
        }
    }
    return false;
}

static void write_figures(const mt_output *out, const mt_span *span, const tree *in)
{
    for (size_t i = 0; i < MT_COUNT_OF(figures); i++) {
        if (figures[i].use == in->hidden) {
            continue;
        }
        mt_puts(out, " <span>");
        mt_html_figure(out, figures[i].unit, MT_MEMBER(int64_t, &span->total, &figures[i]));
        if (mt_length(span->spans)) {
            mt_puts(out, " <small>");
            mt_html_figure(out, figures[i].unit, MT_MEMBER(int64_t, &span->self, &figures[i]));
            mt_puts(out, "</small>");
        }
        if (i == 0) {
            mt_html_bar(out, span->total.peak_bytes, in->peak_bytes);
        }
        mt_puts(out, "</span>");
    }
}

static void write_label(const mt_output *out, const mt_span *span)
{
    mt_puts(out, "<span class=label>");
    mt_html_code(out, span->name);
    if (span->count > 1) {
        mt_html(out, " <b>&times;%s</b>", MT_AS_COUNT(span->count));
    }
    mt_html(out, " <em>%s%s</em></span>", mt_span_kind_names[span->kind],
            span->reported ? ", as reported" : "");
}

static void write_span(const mt_output *out, const void *item, const void *context)
{
    const mt_span *span = item;
    int64_t peak_bytes = ((const tree *)context)->peak_bytes;
    bool is_branch = mt_length(span->spans) > 0;
    int64_t own_bytes = is_branch ? span->self.peak_bytes : span->total.peak_bytes;
    /* In a request that holds under a MiB, no part deserves to stand out. */
    const char *emphasis = own_bytes >= mt_max(peak_bytes / 2, MT_MIB) ? "heavy" : "";
    if (is_branch) {
        bool is_open = highest_peak(span->spans, span->total.peak_bytes) >= peak_bytes / 4 ||
                       has_script_figures(span->spans);
        mt_html(out, "<details%s><summary class=\"node %s\">", is_open ? " open" : "", emphasis);
    }
    else {
        mt_html(out, "<div class=\"node %s\">", emphasis);
    }
    write_label(out, span);
    write_figures(out, span, context);
    if (is_branch) {
        mt_puts(out, "</summary><div class=branch>\n");
        mt_html_each(out, span->spans, write_span, context);
    }
    mt_puts(out, is_branch ? "</div></details>\n" : "</div>\n");
}

void mt_html_tree(const mt_output *out, const mt_trace *trace)
{
    const tree shown = {highest_peak(trace->spans, trace->peak_bytes),
                        has_script_figures(trace->spans) ? FOR_HTTPD : FOR_SCRIPTS};
    mt_puts(out, "<div class=tree tabindex=0 role=group aria-label=Trace><div><div class=\"node "
                 "head\"><span class=label>Part "
                 "<em>a second line of figures leaves out the parts inside</em></span>");
    for (size_t i = 0; i < MT_COUNT_OF(figures); i++) {
        if (figures[i].use != shown.hidden) {
            mt_html(out, " <span>%s</span>", figures[i].title);
        }
    }
    mt_puts(out, "</div>\n");
    mt_html_each(out, trace->spans, write_span, &shown);
    if (trace->dropped_spans > 0) {
        mt_html(out, "<p class=muted>There was no room for %s, counted in the parts above.</p>",
                MT_AS_SOME(trace->dropped_spans, "more part", "more parts"));
    }
    mt_puts(out, "</div></div>\n");
}

const char *mt_html_panel_digest(apr_pool_t *pool)
{
    return mt_html_digest(pool, panel_style);
}

void mt_html_panel(const mt_output *out, const mt_trace *trace)
{
    mt_printf(out, "<memtrack-panel><template shadowrootmode=\"open\"><style>%s</style>",
              panel_style);
    mt_html(out,
            "<details class=panel lang=en dir=ltr><summary>mod_memtrack <b>%s</b> "
            "<small>%s</small> <label><input type=checkbox>Hide</label></summary>\n",
            MT_AS_BYTES(highest_peak(trace->spans, trace->peak_bytes)),
            mt_human_micros(out->pool, trace->micros));
    mt_html_tree(out, trace);
    mt_puts(out, "</details></template></memtrack-panel>\n");
}
