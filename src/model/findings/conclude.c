#include "model/findings/conclude.h"

#include <math.h>
#include <string.h>

#include "model/findings/steps.h"
#include "model/route.h"

static double allocated_bytes(const mt_route *route)
{
    return (double)mt_max(0, mt_add(route->sum[MT_POOL_BYTES], route->sum[MT_HEAP_BYTES]));
}

/* A route is left out of the average that it is compared with, or a busy one would dominate it. */
static void compare_with_average(mt_list *routes)
{
    double bytes = 0, requests = 0;
    MT_EACH (const mt_route, route, routes) {
        bytes += allocated_bytes(route);
        requests += (double)route->requests;
    }
    MT_EACH (mt_route, route, routes) {
        double own_bytes = allocated_bytes(route), own_requests = (double)route->requests;
        bool is_known = own_requests > 0 && requests > own_requests && bytes > own_bytes;
        route->times_average = is_known ? llround(own_bytes / own_requests / (bytes - own_bytes) *
                                                  (requests - own_requests))
                                        : MT_ABSENT;
    }
}

static void sum_up_children(mt_server *server, mt_list *children)
{
    server->children = mt_length(children);
    server->live_bytes = server->child_max_anon_bytes = MT_ABSENT;
    MT_EACH (mt_child, child, children) {
        server->child_max_anon_bytes = mt_max(server->child_max_anon_bytes, child->anon_bytes);
        if (server->probes.heap != MT_PROBE_OFF) {
            server->live_bytes = mt_add(mt_add(server->live_bytes, child->kept_bytes),
                                        mt_add(child->running_bytes, child->background_bytes));
        }
    }
}

static void judge_server(mt_server *server, const mt_snapshot *snapshot)
{
    server->verdict = snapshot->parent.verdict;
    server->growing_routes = server->probes.heap == MT_PROBE_OFF ? MT_ABSENT : 0;
    MT_EACH (const mt_route, route, snapshot->routes) {
        if (route->verdict == MT_GROWING) {
            server->growing_routes = mt_add(server->growing_routes, 1);
        }
        if (route->verdict >= MT_SPIKE && route->verdict > server->verdict) {
            server->verdict = route->verdict;
        }
    }
    MT_EACH (const mt_finding, finding, snapshot->findings) {
        server->verdict = strcmp(finding->kind, "worker") ? server->verdict : MT_GROWING;
    }
}

static const char *first_headline(const mt_snapshot *snapshot)
{
    return mt_length(snapshot->findings) ? APR_ARRAY_IDX(snapshot->findings, 0, mt_finding).text
                                         : NULL;
}

/* A sentence with a space before it, on the routes that are suspected or not yet judged; or
 * nothing. */
static const char *open_questions(const mt_inquiry *inquiry)
{
    const mt_route *suspect = NULL;
    int64_t unjudged = 0;
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        unjudged += !route->judged && route->requests_needed != MT_ABSENT;
        if (route->suspected && route->kept_bytes > (suspect ? suspect->kept_bytes : MT_MIB)) {
            suspect = route;
        }
    }
    if (suspect) {
        return MT_SAY(" %s is suspected, and more requests will tell.",
                      mt_route_subject(inquiry, suspect));
    }
    return unjudged
               ? MT_SAY(" For %s it is too early to tell.", MT_SOME(unjudged, "route", "routes"))
               : "";
}

/* A sentence with a space before it, on the largest route that took what it keeps in one request,
 * mostly at one line; or nothing. */
static const char *kept_spike(const mt_inquiry *inquiry)
{
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict == MT_PLATEAU && mt_main_peak_culprit(route)) {
            return MT_SAY(" %s took %s in one request%s, and keeps %s.",
                          mt_route_subject(inquiry, route), MT_SIZE(route->max[MT_PEAK_BYTES]),
                          mt_at_peak_culprit(inquiry, route), MT_SIZE(route->kept_bytes));
        }
    }
    return "";
}

/* The summary when no route is in trouble. It says no more than the probes could have seen. */
static const char *clear_routes(const mt_inquiry *inquiry)
{
    const mt_server *server = &inquiry->snapshot->server;
    const char *where = server->probes.heap == MT_PROBE_ON ? "" : " in what the probes can see";
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        if (route->external_requests > 0 && route->agent_now != MT_AGENT_PRESENT && !*where) {
            where = " inside httpd";
        }
    }
    if (first_headline(inquiry->snapshot) && mt_is_mostly_unseen(inquiry->snapshot)) {
        return MT_SAY("Most of the work is not measured. %s", first_headline(inquiry->snapshot));
    }
    if (first_headline(inquiry->snapshot)) {
        return MT_SAY("No route is growing%s. %s%s", where, first_headline(inquiry->snapshot),
                      kept_spike(inquiry));
    }
    if (server->requests <= 0) {
        return "No request has been recorded in this period.";
    }
    return MT_SAY("No route is growing%s: after %s, routes keep %s in all.%s%s", where,
                  MT_SOME(server->requests, "request", "requests"),
                  MT_SIZE(mt_max(server->kept_bytes, 0)), kept_spike(inquiry),
                  open_questions(inquiry));
}

/* Adds the findings on memory that is no leak, largest first. Plateaus at least as large as the
 * smallest of those are ranked among them. Returns that size. */
static int64_t find_what_stays(const mt_inquiry *inquiry)
{
    int first = mt_length(inquiry->snapshot->findings);
    int64_t least_bytes = INT64_MAX;
    mt_find_other_causes(inquiry);
    mt_find_idle_heap(inquiry);
    for (int i = first; i < mt_length(inquiry->snapshot->findings); i++) {
        const mt_finding *cause = mt_list_item(inquiry->snapshot->findings, i);
        least_bytes = mt_min(least_bytes, cause->bytes);
    }
    mt_find_plateaus(inquiry, least_bytes, INT64_MAX);
    mt_rank_findings(inquiry, first);
    return least_bytes;
}

void mt_snapshot_conclude(mt_snapshot *snapshot, apr_pool_t *pool)
{
    compare_with_average(snapshot->routes);
    sum_up_children(&snapshot->server, snapshot->children);
    mt_inquiry inquiry = mt_inquiry_open(snapshot, pool);

    /* Troubles, most urgent first. The first of them is the summary. */
    mt_find_growth(&inquiry);
    mt_find_growing_workers(&inquiry);
    mt_find_parent_growth(&inquiry);
    mt_rank_findings(&inquiry, 0);
    mt_find_deaths(&inquiry);
    mt_find_exhaustion(&inquiry);
    mt_find_spikes(&inquiry);
    mt_find_blindness(&inquiry);
    mt_find_killed_run(&inquiry);
    const char *trouble = first_headline(snapshot);

    /* Troubles for which no route is to blame. */
    int64_t listed_bytes = find_what_stays(&inquiry);
    mt_find_autoloaded_options(&inquiry);
    mt_find_overcommitment(&inquiry);
    mt_find_fixes(&inquiry);
    bool is_mostly_unseen = mt_is_mostly_unseen(snapshot);
    if (is_mostly_unseen) {
        mt_find_external(&inquiry);
    }
    snapshot->server.summary = trouble ? trouble : clear_routes(&inquiry);
    judge_server(&snapshot->server, snapshot);

    /* Things worth knowing. */
    mt_find_plateaus(&inquiry, 0, listed_bytes);
    mt_find_coarse_ledger(&inquiry);
    mt_find_partial_reports(&inquiry);
    if (!is_mostly_unseen) {
        mt_find_external(&inquiry);
    }
}
