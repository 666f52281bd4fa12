/* Findings about what routes keep: leaks, the module that makes them all leak, and plateaus. */
#include "model/findings/steps.h"

#include <string.h>

#include "model/culprits.h"
#include "model/holders.h"
#include "model/route.h"

/* Slopes come from samples, so two within this factor of each other are alike. */
static const double ALIKE_FACTOR = 2;

/* If 16 of the ledger's samples are expected, finding fewer than 4 is no accident (p < 0.0001). */
static const double TELLING_BYTES = 16 * MT_LEDGER_INTERVAL;

static const char *where_kept(const mt_route *route)
{
    if (route->kept_heap_bytes >= mt_max(route->kept_pool_bytes, route->kept_mapped_bytes)) {
        return "on the heap";
    }
    return route->kept_pool_bytes >= route->kept_mapped_bytes ? "in pools that outlive the request"
                                                              : "in mappings (mmap)";
}

static const char *kept_evidence(const mt_inquiry *inquiry, const mt_route *route)
{
    int64_t most = route->kept_child_max_bytes;
    const char *in_one =
        most > 0 && most < route->kept_bytes ? MT_SAY(" One worker holds %s.", MT_SIZE(most)) : "";
    return MT_SAY("It keeps %s now, mostly %s.%s", MT_SIZE(route->kept_bytes), where_kept(route),
                  in_one);
}

static const char *hourly(const mt_inquiry *inquiry, int64_t bytes)
{
    return bytes > 0 ? MT_SAY("At the recent traffic that is %s an hour. ", MT_SIZE(bytes)) : "";
}

static const char *about(const mt_inquiry *inquiry, const mt_route *route)
{
    return route->growth_bytes_per_request > 0
               ? MT_SAY("%s about %s per request", route->leaks ? "" : " by",
                        MT_SIZE(route->growth_bytes_per_request))
               : "";
}

/* ", at export.php:41 in the plugin shop-reports", " into shop.RECENT, at views.py:9" or nothing.
 */
static const char *at_culprit(const mt_inquiry *inquiry, const mt_route *route)
{
    enum { MOST_PERCENT = 50 };
    const mt_culprit *culprit = mt_first_culprit(route, MT_KEPT);
    const mt_holder *holder = route->verdict == MT_GROWING ? mt_growing_holder(route) : NULL;
    if (holder && !(culprit && culprit->holder && !strcmp(culprit->holder, holder->name))) {
        return MT_SAY(" into %s", holder->name);
    }
    if (!culprit) {
        return "";
    }
    bool is_part = culprit->percent != MT_ABSENT && culprit->percent < MOST_PERCENT;
    return MT_SAY("%s %s%s", culprit->holder ? "" : ",", is_part ? "partly " : "",
                  mt_culprit_words(inquiry->pool, culprit));
}

/* Whether the culprit is a module that hosts scripts. It then allocated for a script's request, and
 * the script is the likelier cause. */
static bool is_made_for_script(const mt_culprit *culprit)
{
    static const char *const modules[] = {"mod_wsgi", "mod_perl", "mod_lua"};
    for (size_t i = 0; culprit->package && i < MT_COUNT_OF(modules); i++) {
        if (!strncmp(culprit->package, modules[i], strlen(modules[i]))) {
            return true;
        }
    }
    return false;
}

static const char *leak_advice(const mt_inquiry *inquiry, const mt_route *route)
{
    const mt_culprit *culprit = mt_first_culprit(route, MT_KEPT);
    if (!strcmp(route->route, MT_ROUTE_OTHER) && route->requests > 0 && !culprit) {
        return "This row sums the routes that found no room in the table. Raise "
               "MemTrackMaxRoutes to tell them apart.";
    }
    if (mt_route_since_reload(route) == MT_RELOAD_TOO_EARLY) {
        return route->requests_needed > 0
                   ? MT_SAY("If it is fixed, about %s will show that.",
                            MT_SOME(route->requests_needed, "more request", "more requests"))
                   : "Look again after more requests.";
    }
    const mt_holder *holder = mt_growing_holder(route);
    const char *step = holder     ? mt_holder_advice(inquiry, holder)
                       : !culprit ? "The line shows here after more requests, unless "
                                    "MemTrackDiagnose is Off. A profile of the route finds it too."
                       : is_made_for_script(culprit)
                           ? "The module makes this for each request, so look first for a script "
                             "that holds on to its request or its environment."
                       : culprit->advice ? culprit->advice
                                         : "Make that line let go of what it stores, or bound it.";
    return MT_SAY("%s Until it is fixed, MemTrackRetire keeps workers from growing too large.",
                  step);
}

static const char *leak_headline(const mt_inquiry *inquiry, const char *subject,
                                 const mt_route *route, const char *cause)
{
    const char *rate = about(inquiry, route);
    mt_reload_outcome outcome = mt_route_since_reload(route);
    if (outcome == MT_RELOAD_TOO_EARLY) {
        return MT_SAY("%s %s%s before the last reload%s. It is too early to tell whether that is "
                      "fixed.",
                      subject, route->leaks ? "leaked" : "grew", rate, cause);
    }
    if (outcome == MT_RELOAD_STILL_LEAKING) {
        return MT_SAY("%s %s%s since the last reload%s.", subject,
                      route->leaks ? "still leaks" : "is still growing", rate, cause);
    }
    return MT_SAY("%s %s%s%s.", subject, route->leaks ? "leaks" : "is growing", rate, cause);
}

static void add_growing_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    bool is_spread = !strcmp(route->route, MT_ROUTE_OTHER) && route->requests <= 0;
    const char *subject =
        is_spread ? "Code that many routes share" : mt_route_subject(inquiry, route);
    mt_finding *finding = mt_add_finding(
        inquiry, "growing", leak_headline(inquiry, subject, route, at_culprit(inquiry, route)));
    finding->bytes = mt_max(route->kept_bytes, 0);
    finding->route_id = route->id;
    finding->evidence =
        route->kept_bytes > 0
            ? MT_SAY("%s%s%s", hourly(inquiry, route->growth_bytes_per_hour),
                     mt_growing_holder(route)
                         ? mt_holder_evidence(inquiry, mt_growing_holder(route))
                         : kept_evidence(inquiry, route),
                     route->leaks ? "" : " That is a leak, or a cache that is still filling.")
            : "What it had kept has gone with the workers that held it.";
    finding->advice = leak_advice(inquiry, route);
}

/* Routes whose lines are known have a common cause only if it is the same line. */
static bool may_share_culprit(const mt_route *route, const mt_route *other)
{
    const mt_culprit *one = mt_first_culprit(route, MT_KEPT),
                     *two = mt_first_culprit(other, MT_KEPT);
    return !one || !two || !strcmp(one->location, two->location);
}

static bool grows_like(const mt_route *route, const mt_route *model)
{
    double slope = (double)route->growth_bytes_per_request;
    double model_slope = (double)model->growth_bytes_per_request;
    return route->verdict == MT_GROWING && slope > 0 && slope <= model_slope * ALIKE_FACTOR &&
           slope >= model_slope / ALIKE_FACTOR && may_share_culprit(route, model);
}

/* The sum of the routes that grow like the busiest growing one. */
typedef struct {
    const mt_route *model;
    int64_t routes, requests, kept_bytes, growth_bytes_per_hour;
    bool has_many_handlers;
} pack;

static pack gather_pack(const mt_list *suspects)
{
    pack alike = {0};
    MT_EACH (const mt_route, route, suspects) {
        if (route->verdict == MT_GROWING &&
            (!alike.model || route->requests > alike.model->requests)) {
            alike.model = route;
        }
    }
    MT_EACH (const mt_route, route, suspects) {
        if (alike.model && grows_like(route, alike.model)) {
            alike.routes++;
            alike.requests = mt_add(alike.requests, route->requests);
            alike.kept_bytes = mt_add(alike.kept_bytes, route->kept_bytes);
            alike.growth_bytes_per_hour =
                mt_add(alike.growth_bytes_per_hour, route->growth_bytes_per_hour);
            alike.has_many_handlers |= strcmp(route->handler, alike.model->handler) != 0;
        }
    }
    return alike;
}

/* Whether the route keeps under a quarter of what it would if it leaked like the similar routes.
 * The expected rate is their kept bytes per request. That falls as workers are replaced, so a route
 * that the rule has cleared is compared with their growth rate instead. */
static bool is_busy_and_clean(const mt_route *route, const pack *alike)
{
    bool is_cleared = route->verdict != MT_GROWING && route->judged && !route->suspected;
    double pace = is_cleared ? (double)alike->model->growth_bytes_per_request
                             : (double)alike->kept_bytes / (double)alike->requests;
    double due = pace * (double)route->requests;
    return due >= TELLING_BYTES && route->kept_bytes != MT_ABSENT &&
           (double)route->kept_bytes < due / 4 && !grows_like(route, alike->model);
}

/* Code that runs for every request would leak in every route, so one busy, clean route rules it
 * out. */
static bool is_common_cause(const pack *alike, const mt_list *routes)
{
    if (alike->routes < (alike->has_many_handlers ? 2 : 3) || alike->requests <= 0) {
        return false;
    }
    MT_EACH (const mt_route, route, routes) {
        if (is_busy_and_clean(route, alike)) {
            return false;
        }
    }
    return true;
}

static void add_module_finding(const mt_inquiry *inquiry, const pack *alike)
{
    const char *culprit = at_culprit(inquiry, alike->model);
    mt_finding *finding =
        mt_add_finding(inquiry, "module",
                       leak_headline(inquiry, "Every busy route", alike->model,
                                     *culprit ? culprit : ", so a module is the likely cause"));
    finding->bytes = alike->kept_bytes;
    finding->route_id = *culprit ? alike->model->id : NULL;
    const char *handlers =
        alike->has_many_handlers
            ? "They have different handlers, so it is code that runs for every request."
            : MT_SAY("All have the handler %s, so it may also be that, or code that they share.",
                     alike->model->handler);
    finding->evidence = MT_SAY("%s%s keep %s in all, mostly %s, and no busy route is clean. %s",
                               hourly(inquiry, alike->growth_bytes_per_hour),
                               MT_SOME(alike->routes, "route", "routes"),
                               MT_SIZE(alike->kept_bytes), where_kept(alike->model), handlers);
    finding->advice = leak_advice(inquiry, alike->model);
}

void mt_find_growth(const mt_inquiry *inquiry)
{
    pack alike = gather_pack(inquiry->suspects);
    bool is_shared = alike.model && is_common_cause(&alike, inquiry->snapshot->routes);
    if (is_shared) {
        add_module_finding(inquiry, &alike);
    }
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict == MT_GROWING && !(is_shared && grows_like(route, alike.model))) {
            add_growing_finding(inquiry, route);
        }
    }
}

static void add_fixed_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    mt_finding *finding = mt_add_finding(
        inquiry, "fixed",
        MT_SAY(route->is_spike_fixed ? "%s has had no spike since its code was changed."
                                     : "%s has stopped leaking since the last reload.",
               mt_route_subject(inquiry, route)));
    finding->route_id = route->id;
    finding->evidence = "The culprit's file has changed, and the route has since served enough "
                        "requests for the old fault to show.";
    finding->advice = "Nothing. If it comes back, the page will say so.";
}

static void add_paused_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    const char *culprit = at_culprit(inquiry, route);
    mt_finding *finding =
        mt_add_finding(inquiry, "paused",
                       MT_SAY("%s grew before a reload%s. That has paused, and may come back.",
                              mt_route_subject(inquiry, route), culprit));
    finding->route_id = route->id;
    finding->evidence = *culprit ? "No change to that file has been seen, so the requests that "
                                   "made it grow may only have stayed away."
                                 : "Its line was not found, so a fix cannot be told from a lull.";
    finding->advice = "If you fixed it elsewhere, nothing. Otherwise, look for what only some "
                      "requests do.";
}

void mt_find_fixes(const mt_inquiry *inquiry)
{
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        mt_reload_outcome outcome = mt_route_since_reload(route);
        if (route->verdict != MT_GROWING && outcome == MT_RELOAD_FIXED) {
            add_fixed_finding(inquiry, route);
        }
        else if (route->verdict != MT_GROWING && route->verdict != MT_SPIKE &&
                 outcome == MT_RELOAD_PAUSED) {
            add_paused_finding(inquiry, route);
        }
    }
}

bool mt_keeps_one_for_each_thread(const mt_inquiry *inquiry, const mt_route *route)
{
    /* Requests rotate among threads, so more threads can have served than have run at once. */
    enum { USUAL_THREADS = 25 };
    int64_t threads = route->backend ? mt_concurrency_of(inquiry, route->backend)
                                     : inquiry->snapshot->sizing.threads_per_child;
    int64_t peak_bytes = route->max[MT_PEAK_BYTES];
    int64_t count = peak_bytes >= MT_PLATEAU_BYTES ? route->kept_child_max_bytes / peak_bytes : 0;
    return threads > 1 && count >= 2 && count <= mt_max(threads, USUAL_THREADS) &&
           route->requests > 4 * count;
}

static void add_plateau_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    bool is_open = route->suspected || !route->judged;
    mt_finding *finding =
        mt_add_finding(inquiry, "plateau",
                       MT_SAY(is_open ? "%s keeps %s%s. It is too early to call it a leak."
                                      : "%s keeps %s%s, but is not growing.",
                              mt_route_subject(inquiry, route), MT_SIZE(route->kept_bytes),
                              at_culprit(inquiry, route)));
    finding->route_id = route->id;
    finding->evidence =
        MT_SAY("%s %s", kept_evidence(inquiry, route),
               is_open ? "So far it could as well be a cache, warm-up or garbage."
                       : "A full cache or an interpreter's warm-up looks like this.");
    finding->advice = is_open
                          ? "Look again after more requests, or send them with memtrack soak."
                          : "Nothing, if every worker can afford that much. Otherwise, find the "
                            "cache and make it smaller.";
    finding->bytes = route->kept_bytes;
    if (!route->suspected && mt_keeps_one_for_each_thread(inquiry, route)) {
        finding->evidence =
            MT_SAY("%s One request takes up to %s, so it looks as if each thread "
                   "keeps its last response.",
                   kept_evidence(inquiry, route), MT_SIZE(route->max[MT_PEAK_BYTES]));
        finding->advice = MT_PER_THREAD_ADVICE;
    }
    mt_explain_plateau(inquiry, route, finding);
}

/* Whether it keeps at least 1/8 of the largest worker. In a large application every route keeps a
 * little. */
static bool weighs_on_worker(const mt_inquiry *inquiry, const mt_route *route)
{
    enum { NOTABLE_PART = 8 };
    const mt_holder *cache = mt_route_cache(route);
    const mt_backend *backend = mt_backend_named(inquiry, route->backend);
    const mt_list *workers = backend ? backend->workers : inquiry->snapshot->children;
    int64_t worker_bytes = 0;
    MT_EACH (const mt_child, worker, workers) {
        worker_bytes = mt_max(worker_bytes, worker->anon_bytes);
    }
    int64_t bytes =
        route->kept_child_max_bytes > 0 ? route->kept_child_max_bytes : route->kept_bytes;
    return mt_max(bytes, cache ? cache->full_bytes : 0) >= worker_bytes / NOTABLE_PART;
}

void mt_find_plateaus(const mt_inquiry *inquiry, int64_t least_bytes, int64_t limit_bytes)
{
    int first = mt_length(inquiry->snapshot->findings);
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict == MT_PLATEAU && route->kept_bytes >= least_bytes &&
            route->kept_bytes < limit_bytes && weighs_on_worker(inquiry, route)) {
            add_plateau_finding(inquiry, route);
        }
    }
    mt_rank_findings(inquiry, first);
}
