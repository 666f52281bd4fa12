/* The overview's section of routes: the controls that choose a view, and the rows of that view. */
#include "html/sections.h"

/* Enough to hold whatever needs fixing, and few enough to leave the other sections in reach. */
enum { DEFAULT_ROWS = 30 };

/* Choices are links, so each takes one click or key, and the browser's history stays true. */
static void write_choice(const mt_output *out, const char *label, mt_address address,
                         bool is_chosen)
{
    mt_html(out, "<a href=\"%s#routes\" aria-current=%s>%s</a>", mt_html_link(out->pool, address),
            is_chosen ? "true" : "false", label);
}

static void write_groupings(const mt_output *out, mt_address address)
{
    static const char *const labels[] = {
        [MT_UNGROUPED] = "Routes", [MT_BY_HANDLER] = "Handlers", [MT_BY_VHOST] = "Hosts"};
    mt_grouping chosen = address.view.group;
    mt_puts(out, "<span class=choices role=group aria-label=\"One row for each of\">");
    for (size_t i = 0; i < MT_COUNT_OF(labels); i++) {
        address.view.group = (mt_grouping)i;
        write_choice(out, labels[i], address, address.view.group == chosen);
    }
    mt_puts(out, "</span>\n");
}

static void write_periods(const mt_output *out, const mt_page *page)
{
    mt_address recent = page->address, all = page->address;
    recent.view.all_time = false;
    all.view.all_time = true;
    mt_puts(out, "<span class=choices role=group aria-label=Period>");
    write_choice(out, "Recent", recent, !page->address.view.all_time);
    write_choice(out, page->was_reset ? "Since the reset" : "Since the start", all,
                 page->address.view.all_time);
    mt_puts(out, "</span>\n");
}

static void write_widths(const mt_output *out, const mt_page *page)
{
    bool is_wide = mt_html_is_in_full(page, "measures");
    mt_address brief = mt_html_with_part(out->pool, page, "measures", false);
    mt_address wide = mt_html_with_part(out->pool, page, "measures", true);
    mt_puts(out, "<span class=choices role=group aria-label=Columns>");
    write_choice(out, "Brief", brief, !is_wide);
    write_choice(out, "All measures", wide, is_wide);
    mt_puts(out, "</span>\n");
}

static void write_controls(const mt_output *out, const mt_page *page)
{
    mt_address rest = page->address;
    rest.view.filter = NULL;
    mt_html(out,
            "<div class=actions><form class=filter role=search action=#routes autocomplete=off>"
            "<input type=search name=filter value=\"%s\" aria-label=Filter "
            "placeholder=\"Route, URL, holder or file\">",
            page->address.view.filter ? page->address.view.filter : "");
    mt_html_address_fields(out, rest);
    mt_puts(out, "<button>Filter</button></form>\n");
    write_groupings(out, page->address);
    write_periods(out, page);
    write_widths(out, page);
    if (page->is_admin) {
        mt_puts(out, "<form class=aside method=post action=#top "
                     "data-confirm=\"Reset the statistics of all routes?\">"
                     "<button name=action value=reset>Reset statistics</button></form>");
    }
    mt_puts(out, "</div>\n");
}

static bool is_narrowed(const mt_view *view)
{
    return view->filter || view->handler || view->vhost;
}

static void write_narrowing(const mt_output *out, const mt_page *page, int rows)
{
    mt_address all = page->address;
    const char *const conditions[][2] = {{" with the handler <b>%s</b>", all.view.handler},
                                         {" on <b>%s</b>", all.view.vhost},
                                         {" matching <b>%s</b>", all.view.filter}};
    mt_html(out, "<p class=narrowing>%s", rows ? MT_AS_SOME(rows, "row", "rows") : "No route");
    for (size_t i = 0; i < MT_COUNT_OF(conditions); i++) {
        if (conditions[i][1]) {
            mt_html(out, conditions[i][0], conditions[i][1]);
        }
    }
    all.view.filter = all.view.handler = all.view.vhost = NULL;
    mt_html(out, ". <a href=\"%s#routes\">Show every route</a></p>\n",
            mt_html_link(out->pool, all));
}

void mt_html_routes_section(const mt_output *out, const mt_page *page)
{
    const mt_view *view = &page->address.view;
    mt_address whole = page->address;
    whole.view.limit = 0;
    mt_list *rows = mt_view_apply(&whole.view, out->pool, page->snapshot->routes);
    int count = rows->nelts;
    whole.view.limit = mt_max(count, mt_add(page->snapshot->server.max_routes, 1));
    rows->nelts = (int)mt_min(count, view->limit ? view->limit : DEFAULT_ROWS);

    mt_html_section(out, "routes", "Routes",
                    MT_AS_TEXT("%s%s", mt_html_period(out->pool, page),
                               view->sort ? "" : "; what to fix first is on top"));
    write_controls(out, page);
    if (is_narrowed(view)) {
        write_narrowing(out, page, count);
    }
    if (count) {
        mt_html_routes(out, rows, page);
    }
    else if (!is_narrowed(view)) {
        mt_puts(out, "<p class=\"card empty\">No route has had a request.</p>\n");
    }
    if (rows->nelts < count) {
        mt_html(out, "<p class=more>The first %s of %s. <a href=\"%s#routes\">Show all</a></p>\n",
                MT_AS_COUNT(rows->nelts), MT_AS_COUNT(count), mt_html_link(out->pool, whole));
    }
    mt_puts(out, "</section>\n");
}
