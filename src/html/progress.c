/* How sure a route's verdict is, and what has become of a leak since a reload. */
#include "html/sections.h"

#include "model/route.h"

static bool is_awaited(const mt_route *route)
{
    return !route->judged && route->requests_needed != MT_ABSENT;
}

const char *mt_html_badge_word(const mt_route *route)
{
    mt_reload_outcome outcome = mt_route_since_reload(route);
    if ((outcome == MT_RELOAD_FIXED || outcome == MT_RELOAD_PAUSED) && !route->suspected &&
        route->verdict <= MT_PLATEAU) {
        return route->since_reload;
    }
    if (route->verdict != MT_OK) {
        return mt_verdict_names[route->verdict];
    }
    if (route->suspected) {
        return "suspected";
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

static void write_next_step(const mt_output *out, const mt_page *page)
{
    mt_html(out,
            "<p><b>What to do.</b> Let the traffic run%s. To know sooner, send it yourself: "
            "<code>memtrack soak URL</code> repeats one request, and says whether it leaks.</p>\n",
            page->address.refresh_seconds ? "" : ", and press Keep refreshing to watch");
}

void mt_html_wait_advice(const mt_output *out, const mt_page *page)
{
    const mt_route *nearest = NULL;
    MT_EACH (const mt_route, route, page->snapshot->routes) {
        if (is_awaited(route) && route->requests_needed > 0 &&
            (!nearest || route->requests_needed < nearest->requests_needed)) {
            nearest = route;
        }
    }
    mt_puts(out, "<p>A leak takes a few hundred requests to tell from warm-up.");
    if (nearest) {
        mt_puts(out, " The nearest to a verdict is ");
        mt_html_request(out, page, nearest->method, nearest->route, nearest->id);
        mt_html(out, ", which needs about %s more.", MT_AS_COUNT(nearest->requests_needed));
    }
    mt_puts(out, "</p>\n");
    write_next_step(out, page);
}

void mt_html_progress(const mt_output *out, const mt_page *page)
{
    const mt_route *route = page->route;
    if (!route->suspected && !is_awaited(route)) {
        return;
    }
    mt_html(out, "<p>%s",
            route->suspected ? "It may be leaking, but that is not sure yet."
                             : "It is too early to tell whether it leaks.");
    if (route->requests_needed > 0) {
        mt_html(out, " If it gains nothing, about %s will clear it.",
                MT_AS_SOME(route->requests_needed, "more request", "more requests"));
    }
    mt_puts(out, "</p>\n");
    write_next_step(out, page);
}

bool mt_html_progress_mark(const mt_output *out, const mt_route *route)
{
    if (route->since_reload) {
        mt_reload_outcome outcome = mt_route_since_reload(route);
        mt_html(out, "<small>%s</small>",
                outcome == MT_RELOAD_FIXED       ? "since its code changed"
                : outcome == MT_RELOAD_PAUSED    ? "quiet, but its code is unchanged"
                : outcome == MT_RELOAD_TOO_EARLY ? "too early to tell if fixed"
                                                 : "not fixed by the reload");
        return true;
    }
    if (route->verdict == MT_OK && route->requests_needed > 0) {
        mt_html(out, "<small>needs %s more</small>", MT_AS_COUNT(route->requests_needed));
        return true;
    }
    return false;
}
