/* What limits the server in the long run: the room for children, and the parent's own size. */
#include "html/sections.h"

#include <string.h>

#include "html/chart.h"
#include "model/route.h"

/* If this many times the configured workers fit, the number is not shown: some other resource would
 * run out first. */
enum { AMPLE_TIMES = 10 };

/* The figures of httpd's children, or of one backend's workers. */
typedef struct {
    const char *process, *setting; /* "child" or "worker", and what limits their number */
    int64_t configured, fitting;   /* in the setting's unit */
    int64_t room_bytes, limit_bytes, planned_bytes, largest_bytes, spike_bytes, at_once;
} fit;

static bool has_ample_room(const fit *it)
{
    return it->configured > 0 && it->fitting / AMPLE_TIMES >= it->configured;
}

static void write_workers(const mt_output *out, const char *title, int64_t workers, int64_t most,
                          const char *tone)
{
    mt_html(out, "<div class=\"meter %s\"><span>%s</span><b>%s</b>", tone, title,
            MT_AS_COUNT(workers));
    mt_html_bar(out, workers, most);
    mt_puts(out, "</div>\n");
}

/* Leaves its list open for more. */
static void write_tiles(const mt_output *out, const fit *it)
{
    mt_puts(out, "<dl class=tiles>\n");
    mt_html_tile(out, "Room", MT_AS_BYTES(it->room_bytes),
                 MT_AS_TEXT("its share of %s", MT_AS_BYTES(it->limit_bytes)));
    mt_html_tile(out, "Size to plan for", MT_AS_BYTES(it->planned_bytes),
                 MT_AS_TEXT("of one %s", it->process));
}

/* The configured number of workers, against the number that fit. */
static void write_fit(const mt_output *out, const fit *it, int64_t most)
{
    const char *setting = it->setting ? it->setting : "its setting";
    if (has_ample_room(it)) {
        mt_html(out,
                "<p class=fit><b>At present sizes there is ample room.</b> <code>%s</code> allows "
                "%s, and "
                "at least %d times as many would fit.</p>\n",
                setting, MT_AS_SOME(it->configured, "worker", "workers"), AMPLE_TIMES);
        return;
    }
    if (it->configured != MT_ABSENT) {
        write_workers(out, MT_AS_TEXT("Allowed by %s", setting), it->configured, most,
                      it->configured > it->fitting ? "sizing" : "");
    }
    write_workers(out, "Workers that fit", it->fitting, most, "");
}

/* Says where the figures come from. Leaves its paragraph open for more. */
static void write_basis(const mt_output *out, const fit *it)
{
    mt_html(out,
            "<p class=muted>How many fit is the room divided by the size to plan for. The room is "
            "what other processes and a reserve of a tenth leave. The size comes from the most "
            "that one %s has needed so far, %s.",
            it->process, MT_AS_BYTES(it->largest_bytes));
    if (it->planned_bytes > it->largest_bytes && it->spike_bytes > 0) {
        mt_html(out, " It allows for %s of %s at once.",
                MT_AS_SOME(mt_max(it->at_once, 1), "request", "requests"),
                MT_AS_BYTES(it->spike_bytes));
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
    bool is_pooled = !strcmp(backend->kind, "passenger");
    const fit it = {.process = "worker",
                    .setting = sizing->setting,
                    .configured = sizing->max_workers,
                    .fitting = sizing->workers_that_fit,
                    .room_bytes = sizing->room_bytes,
                    .limit_bytes = sizing->limit_bytes,
                    .planned_bytes = sizing->worker_bytes,
                    .largest_bytes = sizing->largest_bytes,
                    .spike_bytes = is_pooled ? MT_ABSENT : sizing->spike_bytes,
                    .at_once = sizing->concurrency};
    write_tiles(out, &it);
    mt_puts(out, "</dl>\n");
    write_fit(out, &it, mt_max(it.configured, it.fitting));
    write_basis(out, &it);
    if (!backend->agent) {
        mt_puts(out, " That is the kernel's high-water mark.");
    }
    if (is_pooled) {
        mt_puts(out, " Passenger's applications share one pool and this room, so the largest of "
                     "them sets the size for all.");
    }
    if (sizing->max_workers == MT_ABSENT && sizing->setting) {
        mt_html(out, " Check that <code>%s</code> allows no more than fit.", sizing->setting);
    }
    mt_puts(out, "</p></div>\n");
}

static void write_saving(const mt_output *out, const mt_page *page, int64_t most)
{
    const mt_sizing *sizing = &page->snapshot->sizing;
    write_workers(out, "With the top route fixed", sizing->workers_that_fit_after_fix, most, "");
    const mt_route *top = mt_route_find(page->snapshot->routes, sizing->top_route_id);
    mt_puts(out, "<p>Fixing ");
    mt_html_request(out, page, NULL, sizing->top_route, top ? top->id : NULL);
    mt_html(out, " would save up to %s in each child.</p>\n", MT_AS_BYTES(sizing->saving_bytes));
}

void mt_html_sizing(const mt_output *out, const mt_page *page)
{
    const mt_sizing *sizing = &page->snapshot->sizing;
    mt_puts(out, "<div id=sizing class=card>");
    if (sizing->workers_that_fit == MT_ABSENT) {
        write_no_number(out, "no child has been measured at work yet");
        return;
    }
    const fit it = {.process = "child",
                    .setting = "MaxRequestWorkers",
                    .configured = sizing->max_request_workers,
                    .fitting = sizing->workers_that_fit,
                    .room_bytes = sizing->room_bytes,
                    .limit_bytes = sizing->limit_bytes,
                    .planned_bytes = sizing->child_bytes,
                    .largest_bytes = sizing->largest_bytes,
                    .spike_bytes = sizing->spike_bytes,
                    .at_once = mt_min(sizing->concurrency, sizing->threads_per_child)};
    write_tiles(out, &it);
    if (!has_ample_room(&it)) {
        mt_html_tile(
            out, "Children that fit", MT_AS_COUNT(sizing->children_that_fit),
            MT_AS_TEXT("of %s each", MT_AS_SOME(sizing->threads_per_child, "worker", "workers")));
    }
    mt_puts(out, "</dl>\n");
    int64_t most = mt_max(it.configured, mt_max(it.fitting, sizing->workers_that_fit_after_fix));
    write_fit(out, &it, most);
    if (sizing->top_route && sizing->saving_bytes > 0 && !has_ample_room(&it)) {
        write_saving(out, page, most);
    }
    write_basis(out, &it);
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
