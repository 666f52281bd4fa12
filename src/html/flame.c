#include "html/flame.h"

#include <string.h>

#include <apr_lib.h>

#include "base/hash.h"
#include "html/parts.h"
#include "model/profile_stacks.h"

/* profile.css has a colour for each hue. */
enum { ROW_PIXELS = 22, HUES = 6 };

/* Narrower boxes would fill the page with what even a zoom hardly shows. */
static const double NARROWEST_SHARE = 0.0005;

typedef struct {
    const mt_output *out;
    double total;
    mt_unit unit;
} graph;

/* A box covers the adjacent stacks that share their outer frames, down to its own. */
typedef struct {
    const mt_stack_total *first, *end;
    int depth; /* how many frames that is: 0 for the box of everything */
    double left, width;
} box;

/* The next of the boxes right below `caller`, after `callee` or the first if that is all zeros.
 * It has no frame if its stacks end at the caller. */
static bool next_callee(const box *caller, box *callee)
{
    const mt_stack_total *at = callee->end ? callee->end : caller->first;
    *callee = (box){.first = at,
                    .depth = caller->depth + 1,
                    .left = callee->end ? callee->left + callee->width : caller->left};
    for (; at < caller->end && (at == callee->first || at->shared_depth >= callee->depth); at++) {
        callee->width += at->amount;
    }
    callee->end = at;
    return at > callee->first;
}

static bool is_drawn(const graph *whole, const box *it)
{
    return it->first->site->depth >= it->depth && it->width >= whole->total * NARROWEST_SHARE;
}

static int count_rows(const graph *whole, const box *it)
{
    int rows = it->depth + 1;
    for (box callee = {0}; next_callee(it, &callee);) {
        rows = is_drawn(whole, &callee) ? (int)mt_max(rows, count_rows(whole, &callee)) : rows;
    }
    return rows;
}

static const char *module_of(const mt_frame *frame)
{
    return frame->binary ? apr_filepath_name_get(frame->binary->path) : "";
}

static const char *origin_of(apr_pool_t *pool, const mt_frame *frame)
{
    return apr_pstrcat(pool, frame->file ? frame->file : "", frame->file ? " " : "",
                       module_of(frame), NULL);
}

/* The frames below a box that are too narrow to draw, so that a search still finds them. */
static void write_undrawn(const graph *whole, const box *it)
{
    const mt_output *out = whole->out;
    apr_hash_t *written = NULL;
    for (box callee = {0}; next_callee(it, &callee);) {
        for (const mt_stack_total *at = callee.first; !is_drawn(whole, &callee) && at < callee.end;
             at++) {
            for (int level = it->depth; level < at->site->depth; level++) {
                const mt_frame *frame = mt_frame_at_level(at->site, level);
                written = written ? written : apr_hash_make(out->pool);
                if (!apr_hash_get(written, frame, sizeof *frame)) {
                    apr_hash_set(written, frame, sizeof *frame, frame);
                    mt_html(out, "%s %s\n", mt_frame_title(out->pool, frame),
                            origin_of(out->pool, frame));
                }
            }
        }
    }
}

/* Writes a box and then all that it calls, which is the order that flame.js reads. */
static void write_box(const graph *whole, const box *it)
{
    static const mt_frame everything = {.function = "all"};
    const mt_output *out = whole->out;
    const mt_frame *frame =
        it->depth ? mt_frame_at_level(it->first->site, it->depth - 1) : &everything;
    const char *title = mt_frame_title(out->pool, frame), *module = module_of(frame);
    double percent = 100 * it->width / whole->total;
    mt_html(out,
            "<svg class=hue%d x=%.4f%% y=%d width=%.4f%% height=%d>"
            "<title>%s\n%s, %.1f %%\n%s</title><desc>",
            (int)(mt_hash(0, module, strlen(module)) % HUES), 100 * it->left / whole->total,
            it->depth * ROW_PIXELS, percent, ROW_PIXELS, title,
            mt_human(out->pool, whole->unit, (int64_t)it->width), percent,
            origin_of(out->pool, frame));
    write_undrawn(whole, it);
    mt_html(out, "</desc><rect width=100%% height=100%% /><text x=4 y=15>%s</text></svg>\n", title);
    for (box callee = {0}; next_callee(it, &callee);) {
        if (is_drawn(whole, &callee)) {
            write_box(whole, &callee);
        }
    }
}

void mt_flame_write(const mt_output *out, const mt_profile *profile, mt_amount amount)
{
    const char *meaning = mt_amounts[amount].meaning;
    box root = {.first = mt_profile_stacks(out->pool, profile, amount)};
    for (root.end = root.first; root.end->site; root.end++) {
        root.width += root.end->amount;
    }
    if (root.width == 0) {
        mt_html(out, "<p class=muted>The profile has no %s.</p>\n", meaning);
        return;
    }
    const graph whole = {out, root.width, mt_amounts[amount].unit};
    mt_html(out,
            "<figure class=\"flame card\"><figcaption>Each box is a function, below its caller. "
            "Its width shows %s: about <b>%s</b> in all.</figcaption>\n",
            meaning, mt_human(out->pool, whole.unit, (int64_t)whole.total));
    mt_html(out,
            "<div class=tools><input type=search placeholder=\"Search functions and files\" "
            "aria-label=Search> <button type=button>Reset zoom</button> <output></output> "
            "<small>Click a box to zoom, or use the arrow keys, Enter and Escape.</small></div>\n"
            "<div><p class=readout aria-live=polite></p><div class=graph tabindex=0 role=group "
            "aria-label=\"Flame graph of %s\">"
            "<svg width=100%% height=%d>\n",
            meaning, count_rows(&whole, &root) * ROW_PIXELS);
    write_box(&whole, &root);
    mt_puts(out, "</svg></div></div></figure>\n");
}
