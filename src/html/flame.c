#include "html/flame.h"

#include <stdlib.h>
#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "html/markup.h"
#include "model/route_key.h"
#include "model/human.h"

/* profile.css has a colour for each hue. */
enum { ROW_PIXELS = 18, HUES = 6 };

/* Narrower boxes would fill the page with what even a zoom hardly shows. */
static const double NARROWEST_SHARE = 0.0005;

/* Sites in the order of their stacks from the outside in, so that each box is a run of them. */
typedef struct {
    const mt_site *site;
    double bytes;
    int shared_depth; /* how many outer functions it has in common with the one before */
} column;

static const mt_frame *from_outside(const mt_site *site, int level)
{
    return site->frames[site->depth - 1 - level];
}

static int shared_depth(const mt_site *a, const mt_site *b)
{
    int level = 0;
    while (level < a->depth && level < b->depth &&
           from_outside(a, level)->function == from_outside(b, level)->function) {
        level++;
    }
    return level;
}

static int compare_columns(const void *left, const void *right)
{
    const mt_site *a = ((const column *)left)->site, *b = ((const column *)right)->site;
    int level = shared_depth(a, b);
    if (level == a->depth || level == b->depth) {
        return (int)(a->depth - b->depth);
    }
    return strcmp(from_outside(a, level)->function, from_outside(b, level)->function);
}

/* One for each stack of functions, and then one without a site. */
static column *arrange(apr_pool_t *pool, const mt_profile *profile, mt_amount amount)
{
    column *columns = apr_pcalloc(pool, (size_t)(profile->sites->nelts + 1) * sizeof *columns);
    size_t count = 0, kept = 0;
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(profile, i);
        if (site->amounts[amount] > 0) {
            columns[count++] = (column){site, (double)site->amounts[amount], 0};
        }
    }
    qsort(columns, count, sizeof *columns, compare_columns);
    for (size_t i = 0; i < count; i++) {
        if (kept && !compare_columns(&columns[kept - 1], &columns[i])) {
            columns[kept - 1].bytes += columns[i].bytes;
            continue;
        }
        columns[i].shared_depth = kept ? shared_depth(columns[kept - 1].site, columns[i].site) : 0;
        columns[kept++] = columns[i];
    }
    columns[kept] = (column){0};
    return columns;
}

void mt_folded_write(const mt_output *out, const mt_profile *profile, mt_amount amount)
{
    for (const column *at = arrange(out->pool, profile, amount); at->site; at++) {
        for (int level = 0; level < at->site->depth; level++) {
            char name[MT_ROUTE_SIZE];
            mt_store_text(name, sizeof name, from_outside(at->site, level)->function);
            for (char *separator = name; (separator = strchr(separator, ';'));) {
                *separator = ':';
            }
            mt_printf(out, "%s%s", level ? ";" : "", name);
        }
        mt_printf(out, "%s %.0f\n", at->site->depth ? "" : "(unknown)", at->bytes);
    }
}

typedef struct {
    const mt_frame *frame;
    int row;
    double left_bytes, bytes;
} box;

static void add_boxes(apr_array_header_t *boxes, const column *columns, int level, double total)
{
    double left = 0;
    for (const column *at = columns; at->site;) {
        const mt_site *site = at->site;
        double bytes = 0;
        do {
            bytes += at++->bytes;
        } while (at->shared_depth > level);
        if (site->depth > level && bytes >= total * NARROWEST_SHARE) {
            APR_ARRAY_PUSH(boxes, box) = (box){from_outside(site, level), level + 1, left, bytes};
        }
        left += bytes;
    }
}

static void write_box(const mt_output *out, const box *it, double total)
{
    const mt_frame *frame = it->frame;
    const char *module = frame->binary ? apr_filepath_name_get(frame->binary->path) : "";
    const char *origin = frame->file ? frame->file : module;
    double percent = 100 * it->bytes / total;
    mt_html(out,
            "<svg class=hue%d x=%.4f%% y=%d width=%.4f%% height=%d>"
            "<title>%s\n%s, %.1f %%\n%s</title>"
            "<rect width=100%% height=100%% /><text x=4 y=13>%s</text></svg>\n",
            (int)(mt_hash(0, module, strlen(module)) % HUES), 100 * it->left_bytes / total,
            it->row * ROW_PIXELS, percent, ROW_PIXELS, frame->function,
            mt_human_bytes(out->pool, (int64_t)it->bytes), percent, origin, frame->function);
}

void mt_flame_write(const mt_output *out, const mt_profile *profile, mt_amount amount)
{
    const column *columns = arrange(out->pool, profile, amount);
    const char *meaning = amount == MT_RETAINED_BYTES ? "retained" : "allocated";
    double total = 0;
    for (const column *at = columns; at->site; at++) {
        total += at->bytes;
    }
    if (total == 0) {
        mt_html(out, "<p class=muted>No sample was %s.</p>\n", meaning);
        return;
    }
    const mt_frame root = {.function = apr_pstrcat(out->pool, "all ", meaning, NULL)};
    apr_array_header_t *boxes = apr_array_make(out->pool, 1, sizeof(box));
    APR_ARRAY_PUSH(boxes, box) = (box){&root, 0, 0, total};
    int rows = 0;
    for (int drawn = 0; drawn < boxes->nelts; rows++) {
        drawn = boxes->nelts;
        add_boxes(boxes, columns, rows, total);
    }
    mt_html(out,
            "<figure class=\"flame card\"><figcaption hidden>"
            "<input type=search placeholder=\"Search functions and files\" aria-label=Search> "
            "<button type=button>Reset zoom</button> <output></output> "
            "<small>Callers are above. Click a box to zoom.</small></figcaption>\n"
            "<svg width=100%% height=%d role=group aria-label=\"Flame graph of %s bytes\">\n",
            rows * ROW_PIXELS, meaning);
    for (int i = 0; i < boxes->nelts; i++) {
        write_box(out, &APR_ARRAY_IDX(boxes, i, box), total);
    }
    mt_puts(out, "</svg></figure>\n");
}
