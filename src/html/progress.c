/* How sure a route's verdict is, and what has become of a leak since a reload. */
#include "html/sections.h"

#include <string.h>

static bool is_since_reload(const mt_route *route, const char *outcome)
{
    return route->since_reload && !strcmp(route->since_reload, outcome);
}

static bool is_awaited(const mt_route *route)
{
    return !route->judged && route->requests_needed != MT_ABSENT;
}

const char *mt_html_standing(const mt_route *route)
{
    if (route->verdict != MT_OK) {
        return mt_verdict_names[route->verdict];
    }
    if (route->suspected) {
        return "suspected";
    }
    if (is_since_reload(route, "fixed")) {
        return "fixed";
    }
    return route->judged ? "ok" : is_awaited(route) ? "too early" : "no spike";
}

bool mt_html_is_too_early(const mt_list *routes)
{
    double awaited = 0, judged = 0;
    MT_EACH (const mt_route, route, routes) {
        awaited += is_awaited(route) ? (double)route->requests : 0;
        judged += route->judged ? (double)route->requests : 0;
    }
    return awaited > judged;
}

static const char *wait_of(const mt_output *out, const mt_route *route)
{
    return route->requests_needed > 0
               ? MT_AS_TEXT(" That takes about %s.",
                            MT_AS_SOME(route->requests_needed, "more request", "more requests"))
               : "";
}

void mt_html_progress(const mt_output *out, const mt_route *route)
{
    if (is_since_reload(route, "fixed")) {
        mt_puts(out, "<p class=\"progress fixed\"><b>Fixed.</b> It was leaking before the reload, "
                     "and has not leaked since.</p>\n");
    }
    else if (is_since_reload(route, "still leaking")) {
        mt_puts(out, "<p class=\"progress growing\"><b>Still leaking.</b> The workers that started "
                     "after the reload leak too.</p>\n");
    }
    else if (route->since_reload) {
        mt_html(out,
                "<p class=\"progress too\"><b>Reloaded.</b> It is too early to tell whether the "
                "leak is fixed.%s</p>\n",
                wait_of(out, route));
    }
    else if (route->suspected || (is_awaited(route) && route->verdict != MT_SPIKE)) {
        mt_html(out, "<p class=\"progress too\">%s%s</p>\n",
                route->suspected ? "It may be leaking, but that is not sure yet."
                                 : "It is too early to tell whether it leaks.",
                wait_of(out, route));
    }
}

bool mt_html_progress_mark(const mt_output *out, const mt_route *route)
{
    if (route->since_reload) {
        mt_html(out, "<small>%s</small>",
                is_since_reload(route, "fixed")       ? "since the reload"
                : is_since_reload(route, "too early") ? "checking the reload"
                                                      : "also since the reload");
        return true;
    }
    if (route->verdict == MT_OK && route->requests_needed > 0) {
        mt_html(out, "<small>needs %s more</small>", MT_AS_COUNT(route->requests_needed));
        return true;
    }
    return false;
}

void mt_html_fixes(const mt_output *out, const mt_page *page)
{
    MT_EACH (const mt_route, route, page->snapshot->routes) {
        if (is_since_reload(route, "fixed")) {
            mt_html(out, "<p id=\"fix-%s\" class=\"card answer fixed\">", route->id);
            mt_html_badge(out, "fixed");
            mt_puts(out, " ");
            mt_html_request(out, page, route->method, route->route, route->id);
            mt_puts(out, " has not leaked since the reload.</p>\n");
        }
    }
}
