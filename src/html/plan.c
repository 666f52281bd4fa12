/* How the memory of the machine, and of each control group, is divided among all workers. */
#include "html/sections.h"

#include <math.h>
#include <string.h>

#include "html/chart.h"

typedef struct {
    const char *title, *tone, *note;
    int64_t bytes;
} part;

static void add_part(mt_list *parts, part new)
{
    if (new.bytes > 0) {
        APR_ARRAY_PUSH(parts, part) = new;
    }
}

static mt_list *parts_of(const mt_output *out, const mt_snapshot *snapshot, const mt_limit *limit)
{
    mt_list *parts = apr_array_make(out->pool, 1, sizeof(part));
    int64_t left_bytes = limit->room_bytes;
    MT_EACH (const mt_share, share, limit->shares) {
        int64_t bytes = (int64_t)((uint64_t)share->processes * (uint64_t)share->process_bytes);
        const char *count = share->backend ? MT_AS_SOME(share->processes, "worker", "workers")
                                           : MT_AS_SOME(share->processes, "child", "children");
        APR_ARRAY_PUSH(parts, part) =
            (part){share->backend ? share->backend : "httpd",
                   mt_html_tone(mt_html_backend_rank(snapshot, share->backend)),
                   MT_AS_TEXT("%s of %s", count, MT_AS_BYTES(share->process_bytes)), bytes};
        left_bytes = mt_subtract(left_bytes, bytes);
    }
    add_part(parts, (part){"Left over", "leftover",
                           "too little for one more, or beyond another limit", left_bytes});
    add_part(parts, (part){"Everything else", "unseen",
                           limit->used_bytes == MT_ABSENT
                               ? "the processes that are known; others are hidden"
                               : "what other processes use now",
                           limit->other_bytes});
    add_part(parts, (part){"To spare", "birth", "a tenth, for the kernel and the page cache",
                           limit->spare_bytes});
    return parts;
}

static void write_bar(const mt_output *out, const mt_list *parts)
{
    double whole = 0, left = 0;
    MT_EACH (const part, each, parts) {
        whole += (double)each->bytes;
    }
    mt_puts(out, "<svg class=stack aria-hidden=true>");
    MT_EACH (const part, each, parts) {
        double width = 100 * (double)each->bytes / fmax(whole, 1);
        mt_html(out, "<rect class=%s x=%.1f%% width=%.1f%% height=100%% />", each->tone, left,
                width);
        left += width;
    }
    mt_puts(out, "</svg>\n");
}

static void write_limit(const mt_output *out, const void *item, const void *snapshot)
{
    const mt_limit *limit = item;
    if (!mt_length(limit->shares)) {
        return;
    }
    mt_html(out, "<div class=\"card plan\"><p><b>The %s's %s</b> ", limit->source,
            MT_AS_BYTES(limit->limit_bytes));
    if (limit->path) {
        mt_html_code(out, limit->path);
    }
    mt_puts(out, "</p>\n");
    mt_list *parts = parts_of(out, snapshot, limit);
    write_bar(out, parts);
    mt_puts(out, "<dl>\n");
    MT_EACH (const part, each, parts) {
        mt_html(out, "<dt><span class=\"key %s\">%s</span><dd><b>%s</b><dd class=muted>%s\n",
                each->tone, each->title, MT_AS_BYTES(each->bytes), each->note);
    }
    mt_puts(out, "</dl></div>\n");
}

static bool is_short_of_room(const mt_snapshot *snapshot)
{
    MT_EACH (const mt_finding, finding, snapshot->findings) {
        if (!strcmp(finding->kind, "sizing")) {
            return true;
        }
    }
    return false;
}

void mt_html_plan(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_sizing *sizing = &snapshot->sizing;
    bool has_shares = false;
    MT_EACH (const mt_limit, limit, sizing->limits) {
        has_shares |= mt_length(limit->shares) > 0;
    }
    if (has_shares) {
        mt_html(out,
                "<details id=plan%s><summary><h3>How the memory is divided <small>all of these fit "
                "together, with every "
                "worker at its largest</small></h3></summary>\n<div class=plans>",
                is_short_of_room(snapshot) ? " open" : "");
        mt_html_each(out, sizing->limits, write_limit, snapshot);
        mt_puts(out, "</div></details>\n");
    }
}
