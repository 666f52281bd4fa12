/* Findings about what routes take within one request. */
#include "model/findings/steps.h"

#include "model/culprits.h"
#include "model/route.h"

const mt_culprit *mt_main_peak_culprit(const mt_route *route)
{
    const mt_culprit *culprit = mt_first_culprit(route, MT_AT_PEAK);
    return culprit && culprit->bytes >= route->max[MT_PEAK_BYTES] / 2 ? culprit : NULL;
}

const char *mt_at_peak_culprit(const mt_inquiry *inquiry, const mt_route *route)
{
    const mt_culprit *culprit = mt_first_culprit(route, MT_AT_PEAK);
    if (!culprit) {
        return "";
    }
    const char *words = mt_culprit_words(inquiry->pool, culprit);
    return mt_main_peak_culprit(route) ? MT_SAY(", %s", words)
                                       : MT_SAY(", %s of it %s", MT_SIZE(culprit->bytes), words);
}

static const char *spike_advice(const mt_inquiry *inquiry, const mt_route *route)
{
    const mt_culprit *culprit = mt_first_culprit(route, MT_AT_PEAK);
    if (!culprit) {
        return "Stream or paginate what it builds. Its page lists the worst URLs, and "
               "MemTrackTrace On shows which part of the request takes the memory.";
    }
    return MT_SAY("%s The stack and the worst URLs tell more.",
                  culprit->advice ? culprit->advice : "Stream or paginate what that line builds.");
}

static void add_exhausted_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    const mt_culprit *culprit = mt_first_culprit(route, MT_AT_PEAK);
    mt_finding *finding = mt_add_finding(
        inquiry, "exhausted",
        MT_SAY("%s runs out of memory%s%s.", mt_route_subject(inquiry, route), culprit ? ", " : "",
               culprit ? mt_culprit_words(inquiry->pool, culprit) : ""));
    finding->route_id = route->id;
    finding->evidence = MT_SAY("%s of %s died at PHP's memory_limit.",
                               mt_human_count(inquiry->pool, route->exhausted),
                               MT_SOME(route->requests, "request", "requests"));
    finding->advice = MT_SAY("%s A higher memory_limit lets it finish, but makes workers larger.",
                             spike_advice(inquiry, route));
}

/* A sentence with a space before it, on what the route keeps besides; or nothing. */
static const char *what_stays(const mt_inquiry *inquiry, const mt_route *route)
{
    if (route->kept_bytes < MT_PLATEAU_BYTES) {
        return "";
    }
    const char *why = route->garbage_bytes > route->kept_child_max_bytes / 2
                          ? ", mostly garbage that waits for the collector"
                      : route->suspected ? ", and it is too early to tell whether that is a leak"
                      : mt_keeps_one_for_each_thread(inquiry, route)
                          ? ", as if each thread keeps its last response"
                          : "";
    return MT_SAY(" It also keeps %s%s.", MT_SIZE(route->kept_bytes), why);
}

static void add_spike_finding(const mt_inquiry *inquiry, const mt_route *route)
{
    bool has_peak = route->max[MT_PEAK_BYTES] != MT_ABSENT; /* or else its pool stands in */
    bool keeps_more = route->kept_child_max_bytes / 2 >= mt_need_bytes(route->max);
    const char *kept = what_stays(inquiry, route);
    mt_finding *finding = mt_add_finding(
        inquiry, "spike",
        MT_SAY("%s takes up to %s%s in one request%s.%s", mt_route_subject(inquiry, route),
               MT_SIZE(route->max[has_peak ? MT_PEAK_BYTES : MT_POOL_BYTES]),
               has_peak ? "" : " from its pool", mt_at_peak_culprit(inquiry, route),
               keeps_more ? kept : ""));
    finding->route_id = route->id;
    const char *median =
        has_peak ? MT_SAY(", and the median peak is %s", MT_SIZE(route->peak_bytes_p50)) : "";
    finding->evidence =
        MT_SAY("%s of %s reached MemTrackGreedy%s. Each such request that runs at the same time "
               "needs that much again.%s",
               mt_human_count(inquiry->pool, route->spikes),
               MT_SOME(route->requests, "request", "requests"), median, keeps_more ? "" : kept);
    finding->advice = spike_advice(inquiry, route);
}

void mt_find_exhaustion(const mt_inquiry *inquiry)
{
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->exhausted > 0 && !route->is_spike_fixed) {
            add_exhausted_finding(inquiry, route);
        }
    }
}

void mt_find_spikes(const mt_inquiry *inquiry)
{
    apr_hash_t *sites = mt_survey_sites(inquiry);
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict == MT_SPIKE && route->exhausted <= 0 &&
            !mt_find_heavy_site(inquiry, sites, route) && !mt_find_program_spike(inquiry, route)) {
            add_spike_finding(inquiry, route);
        }
    }
}
