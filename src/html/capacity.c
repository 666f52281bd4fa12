/* What limits the server in the long run: the room for children, and the parent's own size. */
#include "html/sections.h"

#include "html/chart.h"
#include "model/route.h"

static void write_workers(const mt_output *out, const char *title, int64_t workers, int64_t most,
                          const char *tone)
{
    mt_html(out, "<div class=\"meter %s\"><span>%s</span><b>%s</b>", tone, title,
            MT_AS_COUNT(workers));
    mt_html_bar(out, workers, most);
    mt_puts(out, "</div>\n");
}

/* The configured number of workers, against the number that fit. */
static void write_fit(const mt_output *out, const char *setting, int64_t configured,
                      int64_t fitting, int64_t most)
{
    if (configured != MT_ABSENT) {
        write_workers(out, MT_AS_TEXT("Allowed by %s", setting ? setting : "its setting"),
                      configured, most,
                      fitting != MT_ABSENT && configured > fitting ? "sizing" : "");
    }
    write_workers(out, "Workers that fit", fitting, most, "");
}

static void write_room(const mt_output *out, int64_t room_bytes, int64_t limit_bytes)
{
    mt_html_tile(out, "Room", MT_AS_BYTES(room_bytes),
                 MT_AS_TEXT("its share of %s", MT_AS_BYTES(limit_bytes)));
}

/* Says where the size to plan for comes from. */
static void write_basis(const mt_output *out, const char *who, int64_t planned_bytes,
                        int64_t largest_bytes, int64_t spike_bytes, int64_t at_once)
{
    mt_html(out,
            "<p class=muted>The room holds that many if each is as large as planned. The most "
            "that one %s has needed of its own is %s.",
            who, MT_AS_BYTES(largest_bytes));
    if (planned_bytes > largest_bytes && at_once > 1) {
        mt_html(out, " One request has taken %s, and a %s has run %s at once.",
                MT_AS_BYTES(spike_bytes), who, MT_AS_COUNT(at_once));
    }
}

static void write_no_number(const mt_output *out, const char *reason)
{
    mt_html(out, "<p class=muted>How many fit is not known: %s.</p></div>\n", reason);
}

void mt_html_backend_sizing(const mt_output *out, const mt_backend *backend)
{
    const mt_backend_sizing *sizing = &backend->sizing;
    mt_puts(out, "<div class=card>");
    if (sizing->workers_that_fit == MT_ABSENT) {
        write_no_number(out, sizing->has_ended ? "it has stopped"
                                               : "no worker has been measured at work yet");
        return;
    }
    mt_puts(out, "<dl class=tiles>\n");
    write_room(out, sizing->room_bytes, sizing->limit_bytes);
    mt_html_tile(out, "Size to plan for", MT_AS_BYTES(sizing->worker_bytes), "of one worker");
    mt_puts(out, "</dl>\n");
    write_fit(out, sizing->setting, sizing->max_workers, sizing->workers_that_fit,
              mt_max(sizing->max_workers, sizing->workers_that_fit));
    write_basis(out, "worker", sizing->worker_bytes, sizing->largest_bytes, sizing->spike_bytes,
                sizing->concurrency);
    if (!backend->agent) {
        mt_puts(out, " That is the kernel's high-water mark.");
    }
    if (sizing->max_workers == MT_ABSENT && sizing->setting) {
        mt_html(out, " Check that <code>%s</code> allows no more than fit.", sizing->setting);
    }
    mt_puts(out, "</p></div>\n");
}

void mt_html_sizing(const mt_output *out, const mt_page *page)
{
    const mt_sizing *sizing = &page->snapshot->sizing;
    mt_puts(out, "<div id=sizing class=card>");
    if (sizing->workers_that_fit == MT_ABSENT) {
        write_no_number(out, "no child has been measured at work yet");
        return;
    }
    mt_puts(out, "<dl class=tiles>\n");
    write_room(out, sizing->room_bytes, sizing->limit_bytes);
    mt_html_tile(out, "Size to plan for", MT_AS_BYTES(sizing->child_bytes), "of one child");
    mt_html_tile(
        out, "Children that fit", MT_AS_COUNT(sizing->children_that_fit),
        MT_AS_TEXT("of %s each", MT_AS_SOME(sizing->threads_per_child, "worker", "workers")));
    mt_puts(out, "</dl>\n");
    int64_t most = mt_max(sizing->max_request_workers,
                          mt_max(sizing->workers_that_fit, sizing->workers_that_fit_after_fix));
    write_fit(out, "MaxRequestWorkers", sizing->max_request_workers, sizing->workers_that_fit,
              most);
    if (sizing->top_route && sizing->saving_bytes > 0) {
        write_workers(out, "With the top route fixed", sizing->workers_that_fit_after_fix, most,
                      "");
        const mt_route *top = mt_route_find(page->snapshot->routes, sizing->top_route_id);
        mt_puts(out, "<p>Fixing ");
        mt_html_request(out, page, NULL, sizing->top_route, top ? top->id : NULL);
        mt_html(out, " would save up to %s in each child.</p>\n",
                MT_AS_BYTES(sizing->saving_bytes));
    }
    write_basis(out, "child", sizing->child_bytes, sizing->largest_bytes, sizing->spike_bytes,
                mt_min(sizing->concurrency, sizing->threads_per_child));
    mt_puts(out, "</p></div>\n");
}

void mt_html_parent(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_parent *parent = &snapshot->parent;
    const char *verdict = mt_verdict_names[parent->verdict];
    mt_html_section(out, "parent", "httpd's parent", "each child starts as a copy of it");
    mt_html(out, "<div class=\"card %s\"><dl class=tiles>\n",
            parent->verdict == MT_GROWING ? verdict : "");
    mt_html_tile(out, "Size", MT_AS_BYTES(parent->anon_bytes),
                 apr_psprintf(out->pool, "process %" APR_INT64_T_FMT, parent->pid));
    mt_html_tile(
        out, "Per reload", mt_human(out->pool, MT_SIGNED_BYTES, parent->growth_bytes_per_reload),
        parent->growth_bytes_per_reload == MT_ABSENT ? "too few reloads to tell" : verdict);
    mt_html_tile(out, "Generation", MT_AS_COUNT(snapshot->server.generation), "one per reload");
    mt_puts(out, "</dl>\n");
    mt_list *columns = apr_array_make(out->pool, mt_length(parent->generations), sizeof(mt_column));
    MT_EACH (const mt_generation, each, parent->generations) {
        APR_ARRAY_PUSH(columns, mt_column) =
            (mt_column){MT_AS_COUNT(each->generation), each->anon_bytes};
    }
    if (columns->nelts > 1) {
        mt_html_columns(out, mt_list_item(columns, 0), columns->nelts, MT_BYTES,
                        "Its size, by generation");
    }
    mt_puts(out, "</div></section>\n");
}
