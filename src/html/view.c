/* The overview's section of routes: the form that chooses a view, and the rows that it selects. */
#include "html/parts.h"

/* Enough to hold whatever needs fixing, and few enough to leave the other sections in reach. */
enum { DEFAULT_ROWS = 30 };

static void write_option(const mt_output *out, const char *value, const char *label, bool is_chosen)
{
    mt_html(out, "<option value=\"%s\"%s>%s</option>", value, is_chosen ? " selected" : "", label);
}

static void write_hidden_number(const mt_output *out, const char *name, int64_t value)
{
    if (value) {
        mt_html(out, "<input type=hidden name=%s value=%" APR_INT64_T_FMT ">", name, value);
    }
}

static void write_form(const mt_output *out, const mt_page *page)
{
    const mt_view *view = &page->view;
    mt_html(out,
            "<form class=view action=#routes>"
            "<input type=search name=filter value=\"%s\" aria-label=Filter "
            "placeholder=\"Filter by route, handler or host\">",
            view->filter ? view->filter : "");
    mt_puts(out, "<select name=group aria-label=Group>");
    write_option(out, "", "Each route", view->group == MT_UNGROUPED);
    write_option(out, "handler", "By handler", view->group == MT_BY_HANDLER);
    write_option(out, "vhost", "By virtual host", view->group == MT_BY_VHOST);
    mt_puts(out, "</select><select name=window aria-label=Window>");
    write_option(out, "", "Recent requests", !view->all_time);
    write_option(out, "all", "Since the start", view->all_time);
    mt_puts(out, "</select>");
    if (view->sort) {
        mt_html(out, "<input type=hidden name=sort value=\"%s\">", view->sort);
    }
    write_hidden_number(out, "limit", view->limit);
    write_hidden_number(out, "refresh", page->refresh_seconds);
    mt_puts(out, "<button>Show</button></form>\n");
}

static void write_actions(const mt_output *out, const mt_page *page)
{
    mt_puts(out, "<div class=actions>");
    write_form(out, page);
    mt_html_profile_button(out, page);
    if (page->is_admin) {
        mt_puts(out, "<form method=post data-confirm=\"Reset the statistics of all routes?\">"
                     "<button name=action value=reset>Reset statistics</button></form>");
    }
    mt_puts(out, "</div>\n");
}

void mt_html_routes_section(const mt_output *out, const mt_page *page)
{
    mt_view whole = page->view;
    whole.limit = 0;
    mt_list *rows = mt_view_apply(&whole, out->pool, page->snapshot->routes);
    whole.limit = rows->nelts;
    rows->nelts = (int)mt_min(rows->nelts, page->view.limit ? page->view.limit : DEFAULT_ROWS);

    mt_html_section(out, "routes", "Routes",
                    apr_pstrcat(out->pool, mt_html_period(out->pool, &page->snapshot->server),
                                whole.sort ? "" : ", what to fix first on top", NULL));
    write_actions(out, page);
    if (rows->nelts) {
        mt_html_routes(out, rows, page);
    }
    else {
        mt_html(out, "<p class=\"card empty\">%s</p>\n",
                whole.filter ? "No route matches that filter." : "No route has had a request.");
    }
    if (rows->nelts < whole.limit) {
        mt_html(out, "<p class=muted>The first %s of %s. <a href=\"%s#routes\">Show all</a></p>\n",
                MT_AS_COUNT(rows->nelts), MT_AS_COUNT(whole.limit),
                mt_html_query(out->pool, page, whole, NULL));
    }
    mt_puts(out, "</section>\n");
}
