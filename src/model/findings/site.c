/* A site whose pages are all heavy gets one finding, instead of one for each route. */
#include "model/findings/steps.h"

#include <string.h>

#include <apr_hash.h>

#include "model/culprits.h"
#include "model/route.h"

enum {
    /* Fewer routes than this are as quickly read one by one. */
    LEAST_ROUTES = 8,
    /* A route that takes this many times the site's median peak has a cause of its own. */
    STANDS_OUT_FACTOR = 2
};

/* The routes of one virtual host and handler. */
typedef struct {
    int64_t requests;
    mt_list *peaks; /* int64_t: the highest of each route that spikes */
    int64_t usual_bytes;
    int64_t alike_routes, alike_requests, alike_spikes, explained_routes;
    const mt_culprit *culprit; /* of the heaviest of those that has one */
    bool has_other_culprits;
    bool has_finding;
} site;

static site *site_of(apr_hash_t *sites, const mt_route *route)
{
    apr_pool_t *pool = apr_hash_pool_get(sites);
    const char *key = apr_pstrcat(pool, route->vhost, "\n", route->handler, NULL);
    site *found = apr_hash_get(sites, key, APR_HASH_KEY_STRING);
    if (!found) {
        found = apr_pcalloc(pool, sizeof *found);
        found->peaks = apr_array_make(pool, 1, sizeof(int64_t));
        apr_hash_set(sites, key, APR_HASH_KEY_STRING, found);
    }
    return found;
}

static bool is_alike(const site *own, const mt_route *route)
{
    return route->verdict == MT_SPIKE &&
           mt_need_bytes(route->max) / STANDS_OUT_FACTOR <= own->usual_bytes;
}

static void compare_culprit(site *own, const mt_route *route)
{
    const mt_culprit *culprit = mt_main_peak_culprit(route);
    if (culprit) {
        own->culprit = own->culprit ? own->culprit : culprit;
        own->has_other_culprits |= strcmp(culprit->location, own->culprit->location) != 0;
        own->explained_routes++;
    }
}

apr_hash_t *mt_survey_sites(const mt_inquiry *inquiry)
{
    apr_hash_t *sites = apr_hash_make(inquiry->pool);
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        site *own = site_of(sites, route);
        own->requests = mt_add(own->requests, route->requests);
        if (route->verdict == MT_SPIKE) {
            APR_ARRAY_PUSH(own->peaks, int64_t) = mt_need_bytes(route->max);
        }
    }
    MT_EACH (const mt_route, route, inquiry->suspects) {
        site *own = site_of(sites, route);
        if (!own->usual_bytes && own->peaks->nelts) {
            mt_list_sort_down(own->peaks, 0);
            own->usual_bytes = APR_ARRAY_IDX(own->peaks, own->peaks->nelts / 2, int64_t);
        }
        if (is_alike(own, route)) {
            own->alike_routes++;
            own->alike_requests = mt_add(own->alike_requests, route->requests);
            own->alike_spikes = mt_add(own->alike_spikes, route->spikes);
            compare_culprit(own, route);
        }
    }
    return sites;
}

static void add_site_finding(const mt_inquiry *inquiry, const site *own, const mt_route *heaviest)
{
    const char *routes = MT_SOME(own->alike_routes, "route", "routes");
    bool is_whole = own->alike_spikes > own->requests / 2;
    const char *headline = is_whole
                               ? MT_SAY("The whole of %s is heavy: %s take about %s in one request",
                                        heaviest->vhost, routes, MT_SIZE(own->usual_bytes))
                               : MT_SAY("%s of %s take about %s in one request", routes,
                                        heaviest->vhost, MT_SIZE(own->usual_bytes));
    const char *heaviest_words =
        MT_SAY(" The heaviest is %s, with %s%s.", mt_route_title(inquiry->pool, heaviest),
               MT_SIZE(mt_need_bytes(heaviest->max)), mt_at_peak_culprit(inquiry, heaviest));
    bool has_one_line = own->explained_routes > 1 && !own->has_other_culprits;
    mt_finding *finding = mt_add_finding(
        inquiry, "site",
        has_one_line ? MT_SAY("%s, %s.", headline, mt_culprit_words(inquiry->pool, own->culprit))
                     : MT_SAY("%s.%s", headline, heaviest_words));
    finding->route_id = heaviest->id;
    finding->evidence = MT_SAY(
        "%s of their %s reached MemTrackGreedy.%s %s",
        mt_human_count(inquiry->pool, own->alike_spikes),
        MT_SOME(own->alike_requests, "request", "requests"), has_one_line ? heaviest_words : "",
        own->has_other_culprits
            ? "They do not all take it at the same line. Each route's page has its own."
            : MT_SAY(
                  "They have one handler, %s, so the cause is likely to be code that they share.",
                  heaviest->handler));
    finding->advice = MT_SAY("Look at what every page loads, such as plugins and settings. If that "
                             "much is normal here, set MemTrackGreedy above %s.",
                             MT_SIZE(mt_need_bytes(heaviest->max)));
}

bool mt_find_heavy_site(const mt_inquiry *inquiry, apr_hash_t *sites, const mt_route *route)
{
    site *own = site_of(sites, route);
    if (own->alike_routes < LEAST_ROUTES || !is_alike(own, route)) {
        return false;
    }
    if (!own->has_finding) {
        own->has_finding = true;
        add_site_finding(inquiry, own, route);
    }
    return true;
}
