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
    write_workers(out, "Workers that fit, if all grew as large", fitting, most, "");
}

void mt_html_backend_sizing(const mt_output *out, const mt_backend_sizing *sizing)
{
    mt_puts(out, "<div class=card><dl class=tiles>\n");
    mt_html_tile(out, "Room", MT_AS_BYTES(sizing->room_bytes), "left by everything else");
    mt_html_tile(out, "Largest worker", MT_AS_BYTES(sizing->worker_bytes), "its own, at most");
    mt_puts(out, "</dl>\n");
    write_fit(out, sizing->setting, sizing->max_workers, sizing->workers_that_fit,
              mt_max(sizing->max_workers, sizing->workers_that_fit));
    mt_puts(out, "</div>\n");
}

void mt_html_sizing(const mt_output *out, const mt_page *page)
{
    const mt_sizing *sizing = &page->snapshot->sizing;
    mt_puts(out, "<div id=sizing class=card><dl class=tiles>\n");
    mt_html_tile(out, "Room", MT_AS_BYTES(sizing->room_bytes),
                 MT_AS_TEXT("of the %s's %s",
                            sizing->limit_source ? sizing->limit_source : "machine",
                            MT_AS_BYTES(sizing->limit_bytes)));
    mt_html_tile(out, "Size to plan for", MT_AS_BYTES(sizing->child_bytes), "of one child");
    mt_html_tile(
        out, "Children that fit", MT_AS_COUNT(sizing->children_that_fit),
        MT_AS_TEXT("of %s each", MT_AS_SOME(sizing->threads_per_child, "worker", "workers")));
    mt_puts(out, "</dl>\n");
    int64_t most = mt_max(sizing->max_request_workers,
                          mt_max(sizing->workers_that_fit, sizing->workers_that_fit_after_fix));
    write_fit(out, "MaxRequestWorkers", sizing->max_request_workers, sizing->workers_that_fit,
              most);
    if (page->snapshot->server.requests <= 0 && !sizing->top_route) {
        mt_puts(out, "<p class=muted>The children are idle. Far fewer may fit once they work.</p>");
    }
    if (sizing->top_route && sizing->saving_bytes > 0) {
        write_workers(out, "With the top route fixed", sizing->workers_that_fit_after_fix, most,
                      "");
        const mt_route *top = mt_route_find(page->snapshot->routes, sizing->top_route_id);
        mt_puts(out, "<p>Fixing ");
        mt_html_request(out, page, NULL, sizing->top_route, top ? top->id : NULL);
        mt_html(out, " would save up to %s in each child.</p>\n",
                MT_AS_BYTES(sizing->saving_bytes));
    }
    mt_puts(out, "</div>\n");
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
