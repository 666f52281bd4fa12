#include "html/parts.h"

#include <math.h>
#include <string.h>

#include <apr_fnmatch.h>

#include "model/route.h"

void mt_html_each(const mt_output *out, const mt_list *list, mt_html_item_writer *write,
                  const void *context)
{
    mt_output scratch = *out;
    if (apr_pool_create(&scratch.pool, out->pool) != APR_SUCCESS) {
        return;
    }
    for (int i = 0; i < mt_length(list); i++) {
        write(&scratch, mt_list_item(list, i), context);
        apr_pool_clear(scratch.pool);
    }
    apr_pool_destroy(scratch.pool);
}

mt_list mt_html_slice(const mt_list *list, int from, int to)
{
    return from < to ? (mt_list){.elt_size = list->elt_size,
                                 .nelts = to - from,
                                 .elts = mt_list_item(list, from)}
                     : (mt_list){0};
}

const char *mt_html_time(apr_pool_t *pool, int64_t seconds)
{
    if (seconds < 0 || seconds > UINT32_MAX) {
        return "–";
    }
    apr_time_exp_t local;
    char text[sizeof "2000-01-01 00:00:00"];
    apr_size_t length;
    apr_time_exp_lt(&local, apr_time_from_sec(seconds));
    apr_strftime(text, &length, sizeof text, "%F %T", &local);
    return apr_pstrndup(pool, text, length);
}

const char *mt_html_period(apr_pool_t *pool, const mt_page *page)
{
    const mt_server *server = &page->snapshot->server;
    int64_t age_seconds = mt_subtract(server->time, server->since);
    if (server->window_seconds != MT_ABSENT && server->window_seconds < age_seconds) {
        return apr_psprintf(pool, "in the last %s", mt_human_seconds(pool, server->window_seconds));
    }
    return apr_psprintf(pool, "since the %s, %s ago", page->was_reset ? "reset" : "start",
                        mt_human_seconds(pool, age_seconds));
}

const char *mt_html_gauge(apr_pool_t *pool, const mt_gauge *gauge)
{
    /* Beyond this, a double no longer holds every whole number. */
    bool is_huge = fabs(gauge->value) > 0x1p53;
    if (is_huge || gauge->value != round(gauge->value)) {
        bool is_tiny = fabs(gauge->value) < 0.01;
        return apr_psprintf(pool, is_huge || is_tiny ? "%.2e" : "%.2f", gauge->value);
    }
    bool is_size = apr_fnmatch("*_bytes", gauge->name, 0) == APR_SUCCESS;
    return mt_human(pool, is_size ? MT_BYTES : MT_COUNT, (int64_t)gauge->value);
}

void mt_html_section(const mt_output *out, const char *id, const char *title, const char *note)
{
    mt_html(out, "<section id=\"%s\">\n<h2>%s <small>%s</small></h2>\n", id, title, note);
}

void mt_html_table(const mt_output *out, const char *label)
{
    mt_html(out, "<div class=scroll tabindex=0 role=group aria-label=\"%s\"><table>\n", label);
}

void mt_html_badge(const mt_output *out, const char *word)
{
    mt_html(out, "<span class=\"badge %s\">%s</span>", word, word);
}

void mt_html_tile(const mt_output *out, const char *title, const char *figure, const char *note)
{
    mt_html(out, "<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", title, figure,
            note ? note : "");
}

void mt_html_figure(const mt_output *out, mt_unit unit, int64_t value)
{
    if (value == 0 || value == MT_ABSENT) {
        mt_puts(out, value ? "<i>&ndash;</i>" : "<i>0</i>");
    }
    else {
        mt_html(out, "%s", mt_human(out->pool, unit, value));
    }
}

void mt_html_mean(const mt_output *out, mt_unit unit, double mean)
{
    if (mean == 0 || isnan(mean)) {
        mt_html_figure(out, unit, mt_whole_part(mean));
    }
    else {
        mt_html(out, "%s", mt_human_mean(out->pool, unit, mean));
    }
}

void mt_html_code(const mt_output *out, const char *text)
{
    if (text && strlen(text) > MT_HTML_LONG_WORD) {
        mt_html(out, "<code title=\"%s\">", text);
    }
    else {
        mt_puts(out, "<code>");
    }
    mt_html_wrapped(out, text);
    mt_puts(out, "</code>");
}

void mt_html_request(const mt_output *out, const mt_page *page, const char *method, const char *url,
                     const char *route_id)
{
    if (method && strcmp(method, MT_ANY) != 0) {
        mt_html(out, "<span class=method>%s</span> ", method);
    }
    bool is_link = page && route_id && !page->route;
    if (is_link) {
        mt_html(out, "<a href=\"%s\">", mt_html_route_link(out->pool, page, route_id));
    }
    mt_html_code(out, url);
    mt_puts(out, is_link ? "</a>" : "");
}

void mt_html_running(const mt_output *out, const mt_list *running)
{
    mt_puts(out, "<ul class=requests>");
    MT_EACH (const mt_running, request, running) {
        mt_puts(out, "<li>");
        mt_html_request(out, NULL, request->method, request->url, NULL);
        mt_html(out, " <span class=muted>%s after %s</span>", MT_AS_BYTES(request->bytes),
                mt_human_micros(out->pool, llround(request->seconds * 1e6)));
    }
    mt_puts(out, "</ul>");
}
