/* Findings about routes: one for each verdict, and the module that makes them all grow alike. */
#include "model/findings_parts.h"

#include <string.h>

#include "model/route.h"

#define PROFILE_IT                                                                 \
    "Its profile leads to the line. To take one, press Profile on its page (with " \
    "MemTrackAdmin On), or set MemTrackProfile On for its location."

/* Slopes come from samples, so two within this factor of each other are alike. */
static const double ALIKE_FACTOR = 2;

/* A route that leaks recycled values is still charged for some: strings, and arrays' storage. */
static const int64_t RIVAL_FACTOR = 10;

/* With sixteen of the ledger's samples due, finding under four is no accident. */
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
    const char *in_one = route->kept_child_max_bytes <= 0
                             ? ""
                             : MT_SAY(" One child holds %s.", MT_SIZE(route->kept_child_max_bytes));
    return MT_SAY("Most of it is %s.%s", where_kept(route), in_one);
}

static const char *hourly(const mt_inquiry *inquiry, int64_t bytes)
{
    return bytes > 0 ? MT_SAY("At the recent traffic that is %s an hour. ", MT_SIZE(bytes)) : "";
}

/* These hand a freed value to whoever asks next, unseen. So a leaking route can keep what was
 * allocated for a neighbour's scratch data, and the neighbour then allocates it anew. */
static const char *recycling_interpreter(const mt_route *route)
{
    if (!strcmp(route->handler, "modperl") || !strcmp(route->handler, "perl-script")) {
        return "Perl";
    }
    return strcmp(route->handler, "wsgi-script") != 0 ? NULL : "Python";
}

/* Of the other routes in its interpreter, the growing one that keeps most, or else any. */
static const mt_route *neighbour_of(const mt_inquiry *inquiry, const mt_route *route)
{
    const char *interpreter = recycling_interpreter(route);
    const mt_list *const lists[] = {inquiry->suspects, inquiry->snapshot->routes};
    for (size_t i = 0; interpreter && i < MT_COUNT_OF(lists); i++) {
        MT_EACH (const mt_route, other, lists[i]) {
            if (recycling_interpreter(other) == interpreter && other->verdict != MT_EXTERNAL &&
                strcmp(other->id, route->id) != 0) {
                return other;
            }
        }
    }
    return NULL;
}

static void add_doubt(const mt_inquiry *inquiry, const mt_route *route, mt_finding *finding)
{
    const mt_route *other = neighbour_of(inquiry, route);
    if (!other) {
        return;
    }
    if (other->verdict == MT_GROWING && other->kept_bytes >= route->kept_bytes / RIVAL_FACTOR) {
        finding->text = MT_SAY("%s So is %s, and either may be the cause of both.", finding->text,
                               mt_route_subject(inquiry, other));
    }
    finding->evidence = MT_SAY("%s %s reuses freed values, so one route can keep what another "
                               "allocated. To be sure, run memtrack soak on this route alone.",
                               finding->evidence, recycling_interpreter(route));
}

static void report_growing(const mt_inquiry *inquiry, const mt_route *route)
{
    const char *slope = route->growth_bytes_per_request > 0
                            ? MT_SAY("%s per request, ", MT_SIZE(route->growth_bytes_per_request))
                            : "";
    mt_finding *finding =
        mt_add_finding(inquiry, "growing",
                       MT_SAY("%s keeps %s%s so far, and is still growing.",
                              mt_route_subject(inquiry, route), slope, MT_SIZE(route->kept_bytes)));
    finding->route_id = route->id;
    finding->evidence =
        MT_SAY("%s%s A cache that is still filling looks the same until it is full.",
               hourly(inquiry, route->growth_bytes_per_hour), kept_evidence(inquiry, route));
    add_doubt(inquiry, route, finding);
    finding->advice = strcmp(route->route, MT_ROUTE_OTHER) != 0
                          ? PROFILE_IT " Until it is fixed, MaxConnectionsPerChild bounds the loss."
                          : "This row sums the routes that found no room in the table. Raise "
                            "MemTrackMaxRoutes to tell them apart.";
}

static bool grows_like(const mt_route *route, const mt_route *model)
{
    double slope = (double)route->growth_bytes_per_request;
    double model_slope = (double)model->growth_bytes_per_request;
    return route->verdict == MT_GROWING && slope > 0 && slope <= model_slope * ALIKE_FACTOR &&
           slope >= model_slope / ALIKE_FACTOR;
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

/* What runs for every request leaks in every route, so one busy route that is clean clears it. */
static bool is_common_cause(const pack *alike, const mt_list *routes)
{
    if (alike->routes < (alike->has_many_handlers ? 2 : 3) || alike->requests <= 0) {
        return false;
    }
    double kept_per_request = (double)alike->kept_bytes / (double)alike->requests;
    MT_EACH (const mt_route, route, routes) {
        double due = kept_per_request * (double)route->requests;
        bool is_clean = route->kept_bytes != MT_ABSENT && (double)route->kept_bytes < due / 4;
        if (is_clean && due >= TELLING_BYTES && !grows_like(route, alike->model)) {
            return false;
        }
    }
    return true;
}

static void report_module(const mt_inquiry *inquiry, const pack *alike)
{
    mt_finding *finding = mt_add_finding(
        inquiry, "module",
        MT_SAY("Every busy route grows alike, by about %s per request and %s so far, so a module "
               "is the likely cause.",
               MT_SIZE(alike->model->growth_bytes_per_request), MT_SIZE(alike->kept_bytes)));
    const char *handlers =
        alike->has_many_handlers
            ? "They have different handlers, so it is code that runs for every request."
            : MT_SAY("All have the handler %s, so it may also be that, or code that they share.",
                     alike->model->handler);
    finding->evidence =
        MT_SAY("%s%s keep about the same, mostly %s, and no busy route is clean. %s",
               hourly(inquiry, alike->growth_bytes_per_hour),
               MT_SOME(alike->routes, "route", "routes"), where_kept(alike->model), handlers);
    finding->advice = "Profile all routes (MemTrackProfile On), and see which module retains the "
                      "most. Look first at those that log, authenticate or filter.";
}

void mt_find_growth(const mt_inquiry *inquiry)
{
    pack alike = gather_pack(inquiry->suspects);
    bool is_shared = alike.model && is_common_cause(&alike, inquiry->snapshot->routes);
    bool is_reported = false;
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (is_shared && !is_reported && route->kept_bytes <= alike.kept_bytes) {
            report_module(inquiry, &alike);
            is_reported = true;
        }
        if (route->verdict == MT_GROWING && !(is_shared && grows_like(route, alike.model))) {
            report_growing(inquiry, route);
        }
    }
}

void mt_find_spikes(const mt_inquiry *inquiry)
{
    apr_hash_t *sites = mt_survey_sites(inquiry);
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict != MT_SPIKE || mt_find_heavy_site(inquiry, sites, route) ||
            mt_find_program_spike(inquiry, route)) {
            continue;
        }
        bool has_peak = route->max[MT_PEAK_BYTES] != MT_ABSENT; /* or else its pool stands in */
        const char *outcome = route->kept_bytes == MT_ABSENT ? "" : ", then lets go of it";
        mt_finding *finding = mt_add_finding(
            inquiry, "spike",
            MT_SAY("%s takes up to %s%s in one request%s.", mt_route_subject(inquiry, route),
                   MT_SIZE(route->max[has_peak ? MT_PEAK_BYTES : MT_POOL_BYTES]),
                   has_peak ? "" : " from its pool", outcome));
        finding->route_id = route->id;
        const char *median =
            has_peak ? MT_SAY(", and the median peak is %s", MT_SIZE(route->peak_bytes_p50)) : "";
        finding->evidence = MT_SAY(
            "%s of %s reached MemTrackGreedy%s. Each such request that runs at the same time "
            "needs that much again.",
            mt_human_count(inquiry->pool, route->spikes),
            MT_SOME(route->requests, "request", "requests"), median);
        finding->advice = "Stream or paginate what it builds. Its page lists the worst URLs; "
                          "MemTrackTrace On shows which part of the request takes the memory, and "
                          "MemTrackProfile On with min-peak which code.";
    }
}

/* Whether its recent slope is beyond what the ledger's sampling can explain. */
static bool has_risen_lately(const mt_route *route)
{
    return (double)route->growth_bytes_per_request * (double)route->requests >
           (double)mt_max(route->kept_bytes / 4, MT_MIB);
}

static void report_plateau(const mt_inquiry *inquiry, const mt_route *route)
{
    bool is_open = has_risen_lately(route);
    mt_finding *finding = mt_add_finding(
        inquiry, "plateau",
        MT_SAY(is_open
                   ? "%s keeps %s. That has risen lately, but it is too early to call it a leak."
                   : "%s keeps %s, but is not growing.",
               mt_route_subject(inquiry, route), MT_SIZE(route->kept_bytes)));
    finding->route_id = route->id;
    finding->evidence =
        MT_SAY("%s %s", kept_evidence(inquiry, route),
               is_open ? "The rise has been too short or too uneven to tell a leak from a cache, "
                         "warm-up or garbage."
                       : "A full cache or an interpreter's warm-up looks like this.");
    finding->advice = is_open ? "Look again after more requests, or send them with memtrack soak."
                              : "Nothing, if every child can afford that much. Otherwise, profile "
                                "it to find the cache, and make that smaller.";
}

void mt_find_plateaus(const mt_inquiry *inquiry)
{
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict == MT_PLATEAU) {
            report_plateau(inquiry, route);
        }
    }
}
