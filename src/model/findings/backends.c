/* Findings about work that is done outside httpd. */
#include "model/findings/steps.h"

#include <string.h>

#include "model/route.h"

/* How to start the agent for a backend of this kind. NULL if there is none. */
static const char *agent_step(const mt_inquiry *inquiry, const char *kind)
{
    if (!strcmp(kind, "php-fpm") || !strcmp(kind, "fastcgi")) {
        return "start php-fpm with the PHP extension (extension=memtrack.so).";
    }
    static const char *const servers[] = {"gunicorn", "uvicorn", "uwsgi", "puma", "unicorn"};
    for (size_t i = 0; i < MT_COUNT_OF(servers); i++) {
        if (!strcmp(kind, servers[i])) {
            return MT_SAY("start %s with: memtrack run -- %s ...", kind, kind);
        }
    }
    if (!strcmp(kind, "passenger")) {
        return "leave MemTrackAgents on, and let no login shell replace RUBYOPT or PYTHONPATH. "
               "Only Ruby and Python have agents.";
    }
    return strcmp(kind, "proxy") != 0
               ? NULL
               : "put \"memtrack run --\" before the command of gunicorn, uvicorn, uWSGI, puma or "
                 "unicorn. Any other server has no agent, but its application can send a "
                 "Memtrack-Report header, with MemTrackAppReports On.";
}

/* An agent that may not open the socket cannot say so, and looks the same as no agent. */
const char *mt_agent_advice(const mt_inquiry *inquiry, const mt_backend *backend)
{
    const char *step = backend && backend->kind ? agent_step(inquiry, backend->kind) : NULL;
    if (backend && backend->shortfall) {
        return backend->shortfall;
    }
    if (!step) {
        return "To see inside, set MemTrackAppReports On and have the application send a "
               "Memtrack-Report header. Reporters for PHP and Rack come with the module.";
    }
    if (backend->admission && !strcmp(backend->kind, "passenger")) {
        return backend->admission; /* its agent comes by itself */
    }
    if (backend->admission) {
        return MT_SAY("%s If it has no agent yet, also %s", backend->admission, step);
    }
    return MT_SAY("To see inside, %s If that is done, its agent cannot reach httpd's socket: check "
                  "the path, and that its user may write there.",
                  step);
}

static const mt_backend *largest_without_agent(const mt_snapshot *snapshot)
{
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        if (!backend->agent) {
            return backend;
        }
    }
    return NULL;
}

/* The busiest of the routes whose `count` is over half of their requests. `routes` gets their
 * number. */
static const mt_route *busiest_with(const mt_inquiry *inquiry, int64_t (*count)(const mt_route *),
                                    int64_t *routes)
{
    const mt_route *busiest = NULL;
    *routes = 0;
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        if (count(route) > route->requests / 2) {
            ++*routes;
            busiest = busiest && busiest->requests >= route->requests ? busiest : route;
        }
    }
    return busiest;
}

static const char *subjects(const mt_inquiry *inquiry, const mt_route *first, int64_t count)
{
    const char *title = mt_route_subject(inquiry, first);
    return count == 1
               ? title
               : MT_SAY("%s and %s", title, MT_SOME(count - 1, "other route", "other routes"));
}

/* The route's requests if no agent measures it now, else 0. Past counts would give outdated
 * advice. */
static int64_t unseen_requests(const mt_route *route)
{
    return mt_route_is_external(route) && route->agent_now != MT_AGENT_PRESENT ? route->requests
                                                                               : 0;
}

bool mt_is_mostly_unseen(const mt_snapshot *snapshot)
{
    double unseen = 0, all = 0;
    MT_EACH (const mt_route, route, snapshot->routes) {
        unseen += (double)unseen_requests(route);
        all += (double)route->requests;
    }
    return unseen > all / 2;
}

void mt_find_external(const mt_inquiry *inquiry)
{
    int64_t count;
    const mt_route *busiest = busiest_with(inquiry, unseen_requests, &count);
    if (!busiest) {
        return;
    }
    mt_finding *finding = mt_add_finding(inquiry, "external",
                                         MT_SAY(count == 1 ? "%s does its work in another process."
                                                           : "%s do their work in other processes.",
                                                subjects(inquiry, busiest, count)));
    finding->evidence =
        "No agent measures that work. The figures cover only httpd's share and what "
        "the application reports, so a leak there does not show.";
    finding->advice = mt_agent_advice(inquiry, largest_without_agent(inquiry->snapshot));
}

static int64_t partial_reports(const mt_route *route)
{
    return route->sum[MT_APP_PARTIAL];
}

void mt_find_partial_reports(const mt_inquiry *inquiry)
{
    int64_t count;
    const mt_route *busiest = busiest_with(inquiry, partial_reports, &count);
    if (!busiest || !busiest->external_requests) {
        return;
    }
    mt_finding *finding = mt_add_finding(
        inquiry, "partial",
        MT_SAY("For %s, the application's report covers only the start of a request.",
               subjects(inquiry, busiest, count)));
    finding->route_id = busiest->id;
    finding->evidence = "The report is a header, and it left while the application was still "
                        "working. The true peak can be far higher.";
    finding->advice = "An agent measures the whole request: the PHP extension for php-fpm, or "
                      "memtrack run for puma and unicorn.";
}
