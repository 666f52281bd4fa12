/* Profiles on either page: the buttons that start and stop one, and the section for its result. */
#include "html/sections.h"

#include <string.h>

#include "model/route.h"

static bool has_samples(const mt_profile *profile)
{
    return profile && profile->sites->nelts > 0;
}

bool mt_html_has_profile(const mt_page *page)
{
    return page->profile && (page->route || page->is_admin || page->demand.seconds_left ||
                             has_samples(page->profile) || has_samples(page->cpu_profile));
}

static void write_demanded_routes(const mt_output *out, const mt_page *page)
{
    const char *id = page->demand.route_id;
    const mt_route *route = mt_route_find(page->snapshot->routes, id);
    if (route && route != page->route) {
        mt_html_request(out, NULL, route->method, route->route, NULL);
    }
    else {
        mt_html(out, "%s", route ? "this route" : id ? "one route" : "all routes");
    }
}

/* A profile of one route has its result on that route's page, for as long as there is one. */
static bool is_result_here(const mt_page *page)
{
    const char *id = page->demand.route_id;
    return !id || (page->route ? !strcmp(page->route->id, id)
                               : !mt_route_find(page->snapshot->routes, id));
}

void mt_html_demand(const mt_output *out, const mt_page *page)
{
    const mt_demand *demand = &page->demand;
    if (!demand->seconds_left) {
        return;
    }
    mt_html(out, "<div id=demand class=banner><span>A %sprofile of ", demand->is_cpu ? "CPU " : "");
    write_demanded_routes(out, page);
    mt_html(out, " is running, for another %s. <a href=\"%s#profile\">See the result</a></span>",
            MT_AS_SECONDS(demand->seconds_left),
            is_result_here(page) ? "" : mt_html_route_link(out->pool, page, demand->route_id));
    if (page->is_admin) {
        mt_puts(out, "<form method=post action=#profile><input type=hidden name=seconds value=0>"
                     "<button name=action value=profile>Stop</button></form>");
    }
    mt_puts(out, "</div>\n");
}

static void write_starter(const mt_output *out, const mt_page *page)
{
    mt_puts(out, "<form id=start-profile class=actions method=post action=#profile>"
                 "<input type=hidden name=action value=profile>"
                 "<input type=hidden name=replace value=no>");
    if (page->route) {
        mt_html(out, "<input type=hidden name=route value=\"%s\">", page->route->id);
    }
    mt_html(out,
            "<label>Sample %s for <input type=number name=seconds value=60 min=1 max=86400 "
            "required> seconds:</label> ",
            page->route ? "this route" : "all routes");
    mt_puts(out, "<button name=kind value=memory>Profile memory</button> "
                 "<button name=kind value=cpu>Profile CPU time</button></form>\n");
}

static const char *why_nothing_was_found(const mt_page *page)
{
    const mt_route *route =
        page->route ? page->route : mt_route_find(page->snapshot->routes, page->demand.route_id);
    if (route && mt_route_is_external(route)) {
        return "The route does its work in a process that has no agent, which a profile cannot "
               "see.";
    }
    return page->demand.is_cpu
               ? "Either no request came while it ran, or they used too little CPU time to be "
                 "sampled. Profile for longer, and send requests meanwhile."
               : "Either no request came while it ran, or they allocated too little to be sampled. "
                 "Profile for longer, and send requests meanwhile.";
}

static void write_finished(const mt_output *out, const mt_page *page, bool has_result)
{
    mt_html(out, "<p id=profile-state role=status><b>The %s profile of ",
            page->demand.is_cpu ? "CPU" : "memory");
    write_demanded_routes(out, page);
    mt_html(out, " finished</b> at %s.", MT_AS_TIME(page->demand.end_time));
    if (!is_result_here(page)) {
        mt_html(out, " <a href=\"%s#profile\">See its result</a>",
                mt_html_route_link(out->pool, page, page->demand.route_id));
    }
    else if (!has_result) {
        mt_html(out, " It found nothing%s. %s",
                page->route && !page->demand.route_id ? " for this route" : "",
                why_nothing_was_found(page));
        mt_puts(out, has_samples(page->profile) || has_samples(page->cpu_profile)
                         ? " What follows is from earlier profiles."
                         : "");
    }
    mt_puts(out, "</p>\n");
}

/* What has become of the latest profile that was asked for. */
static void write_state(const mt_output *out, const mt_page *page)
{
    const mt_demand *demand = &page->demand;
    const mt_profile *profile = demand->is_cpu ? page->cpu_profile : page->profile;
    bool has_result = has_samples(profile) && apr_time_sec(profile->end) >= demand->start_time;
    const char *state = NULL;
    if (demand->end_time && (!page->route || is_result_here(page))) {
        write_finished(out, page, has_result);
    }
    else if (demand->seconds_left && page->route && !is_result_here(page)) {
        state = "The running profile is of another route, and adds nothing here.";
    }
    else if (demand->seconds_left) {
        state = has_result ? NULL
                           : "No sample has come in yet. The result appears here as requests end.";
    }
    else if (!has_samples(page->profile) && !has_samples(page->cpu_profile)) {
        state =
            page->is_admin
                ? "Nothing has been sampled. A profile sees only the requests that "
                  "arrive while it runs."
                : "Nothing has been sampled. Set MemTrackAdmin On to get a button that "
                  "starts a profile. MemTrackProfile and MemTrackProfileCpu sample all the time.";
    }
    if (state) {
        mt_html(out, "<p id=profile-state class=muted role=status>%s</p>\n", state);
    }
}

static void write_result(const mt_output *out, const mt_page *page, const mt_profile *profile)
{
    if (has_samples(profile)) {
        mt_puts(out, profile->kind == MT_CPU_PROFILE
                         ? "<div id=cpu class=result><h3>CPU time</h3>"
                         : "<div id=memory class=result><h3>Memory</h3>");
        mt_html_samples(out, page, profile);
        mt_puts(out, "</div>\n");
    }
}

void mt_html_profile(const mt_output *out, const mt_page *page)
{
    if (!mt_html_has_profile(page)) {
        return;
    }
    mt_html_section(out, "profile", "Profile",
                    "what all the code allocates, or where the CPU time goes");
    if (page->is_admin && !page->demand.seconds_left) {
        write_starter(out, page);
    }
    write_state(out, page);
    /* The kind that was asked for last comes first. */
    bool is_cpu_first = page->demand.is_cpu;
    write_result(out, page, is_cpu_first ? page->cpu_profile : page->profile);
    write_result(out, page, is_cpu_first ? page->profile : page->cpu_profile);
    mt_puts(out, "</section>\n");
}
