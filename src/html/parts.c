#include "html/parts.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include <apr_escape.h>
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

static const char *parameter(apr_pool_t *pool, const char *name, const char *value)
{
    return value ? apr_pstrcat(pool, "&", name, "=", apr_pescape_urlencoded(pool, value), NULL)
                 : "";
}

static const char *number(apr_pool_t *pool, int64_t value)
{
    return value ? apr_psprintf(pool, "%" APR_INT64_T_FMT, value) : NULL;
}

const char *mt_html_query(apr_pool_t *pool, const mt_page *page, mt_view view, const char *route_id)
{
    static const char *const groups[] = {NULL, "handler", "vhost"};
    if (route_id) {
        view = (mt_view){.all_time = view.all_time};
    }
    char *query = apr_pstrcat(
        pool, parameter(pool, "route", route_id), parameter(pool, "sort", view.sort),
        parameter(pool, "filter", view.filter), parameter(pool, "group", groups[view.group]),
        parameter(pool, "window", view.all_time ? "all" : NULL),
        parameter(pool, "limit", number(pool, view.limit)),
        parameter(pool, "refresh", number(pool, page->refresh_seconds)), NULL);
    return apr_pstrcat(pool, "?", *query ? query + 1 : "", NULL);
}

const char *mt_html_time(apr_pool_t *pool, int64_t seconds)
{
    struct tm local;
    char text[sizeof "2000-01-01 00:00:00"];
    bool is_valid =
        localtime_r(&(time_t){seconds}, &local) && strftime(text, sizeof text, "%F %T", &local);
    return is_valid ? apr_pstrdup(pool, text) : "–";
}

const char *mt_html_period(apr_pool_t *pool, const mt_server *server)
{
    return server->window_seconds == MT_ABSENT
               ? apr_pstrcat(pool, "since ", mt_html_time(pool, server->since), NULL)
               : apr_pstrcat(pool, "in the last ", mt_human_seconds(pool, server->window_seconds),
                             NULL);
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

void mt_html_badge(const mt_output *out, const char *word)
{
    mt_html(out, "<span class=\"badge %s\">%s</span>", word, word);
}

void mt_html_tile(const mt_output *out, const char *title, const char *figure, const char *note)
{
    mt_html(out, "<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", title, figure,
            note);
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

void mt_html_request(const mt_output *out, const mt_page *page, const char *method, const char *url,
                     const char *route_id)
{
    if (method && strcmp(method, MT_ANY) != 0) {
        mt_html(out, "<span class=method>%s</span> ", method);
    }
    if (page && route_id && !page->route) {
        mt_html(out, "<a href=\"%s\"><code>%s</code></a>",
                mt_html_query(out->pool, page, page->view, route_id), url);
    }
    else {
        mt_html(out, "<code>%s</code>", url);
    }
}

void mt_html_profile_button(const mt_output *out, const mt_page *page)
{
    if (!page->is_admin || !page->write_profile) {
        return;
    }
    mt_puts(out, "<form method=post>");
    if (page->route) {
        mt_html(out, "<input type=hidden name=route value=\"%s\">", page->route->id);
    }
    mt_html(out,
            "<button name=action value=profile>Profile %s</button> "
            "<label>for <input type=number name=seconds value=60 min=1 required> s</label>"
            "</form>\n",
            page->route ? "this route" : "all routes");
}
