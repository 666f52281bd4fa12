#include "html/flame.h"

#include <string.h>

#include <apr_lib.h>

#include "html/markup.h"
#include "base/hash.h"
#include "model/human.h"
#include "model/profile_stacks.h"

/* profile.css has a colour for each hue. */
enum { ROW_PIXELS = 18, HUES = 6 };

/* Narrower boxes would fill the page with what even a zoom hardly shows. */
static const double NARROWEST_SHARE = 0.0005;

typedef struct {
    const mt_frame *frame;
    int row;
    double left, width;
} box;

static void add_boxes(apr_array_header_t *boxes, const mt_stack_total *stacks, int level,
                      double total)
{
    double left = 0;
    for (const mt_stack_total *at = stacks; at->site;) {
        const mt_site *site = at->site;
        double width = 0;
        do {
            width += at++->amount;
        } while (at->shared_depth > level);
        if (site->depth > level && width >= total * NARROWEST_SHARE) {
            APR_ARRAY_PUSH(boxes, box) =
                (box){mt_frame_at_level(site, level), level + 1, left, width};
        }
        left += width;
    }
}

static void write_box(const mt_output *out, const box *it, double total, mt_unit unit)
{
    const mt_frame *frame = it->frame;
    const char *module = frame->binary ? apr_filepath_name_get(frame->binary->path) : "";
    const char *origin = frame->file ? frame->file : module;
    const char *title = mt_frame_title(out->pool, frame);
    double percent = 100 * it->width / total;
    mt_html(out,
            "<svg class=hue%d x=%.4f%% y=%d width=%.4f%% height=%d>"
            "<title>%s\n%s, %.1f %%\n%s</title>"
            "<rect width=100%% height=100%% /><text x=4 y=13>%s</text></svg>\n",
            (int)(mt_hash(0, module, strlen(module)) % HUES), 100 * it->left / total,
            it->row * ROW_PIXELS, percent, ROW_PIXELS, title,
            mt_human(out->pool, unit, (int64_t)it->width), percent, origin, title);
}

void mt_flame_write(const mt_output *out, const mt_profile *profile, mt_amount amount)
{
    const mt_stack_total *stacks = mt_profile_stacks(out->pool, profile, amount);
    const char *meaning = mt_amounts[amount].meaning;
    double total = 0;
    for (const mt_stack_total *at = stacks; at->site; at++) {
        total += at->amount;
    }
    if (total == 0) {
        mt_html(out, "<p class=muted>The profile has no %s.</p>\n", meaning);
        return;
    }
    const mt_frame root = {.function = "all"};
    apr_array_header_t *boxes = apr_array_make(out->pool, 1, sizeof(box));
    APR_ARRAY_PUSH(boxes, box) = (box){&root, 0, 0, total};
    int rows = 0;
    for (int drawn = 0; drawn < boxes->nelts; rows++) {
        drawn = boxes->nelts;
        add_boxes(boxes, stacks, rows, total);
    }
    mt_html(out,
            "<figure class=\"flame card\"><figcaption hidden>"
            "<input type=search placeholder=\"Search functions and files\" aria-label=Search> "
            "<button type=button>Reset zoom</button> <output></output> "
            "<small>Callers are above. Click a box to zoom.</small></figcaption>\n"
            "<svg width=100%% height=%d role=group aria-label=\"Flame graph of %s\">\n",
            rows * ROW_PIXELS, meaning);
    for (int i = 0; i < boxes->nelts; i++) {
        write_box(out, &APR_ARRAY_IDX(boxes, i, box), total, mt_amounts[amount].unit);
    }
    mt_puts(out, "</svg></figure>\n");
}
