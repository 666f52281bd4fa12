/* Findings about what routes take within one request. */
#include "model/findings/steps.h"

#include "model/culprits.h"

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

static void report_exhausted(const mt_inquiry *inquiry, const mt_route *route)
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

static void report_spike(const mt_inquiry *inquiry, const mt_route *route)
{
    bool has_peak = route->max[MT_PEAK_BYTES] != MT_ABSENT; /* or else its pool stands in */
    mt_finding *finding = mt_add_finding(
        inquiry, "spike",
        MT_SAY("%s takes up to %s%s in one request%s.", mt_route_subject(inquiry, route),
               MT_SIZE(route->max[has_peak ? MT_PEAK_BYTES : MT_POOL_BYTES]),
               has_peak ? "" : " from its pool", mt_at_peak_culprit(inquiry, route)));
    finding->route_id = route->id;
    const char *median =
        has_peak ? MT_SAY(", and the median peak is %s", MT_SIZE(route->peak_bytes_p50)) : "";
    finding->evidence =
        MT_SAY("%s of %s reached MemTrackGreedy%s. Each such request that runs at the same time "
               "needs that much again.",
               mt_human_count(inquiry->pool, route->spikes),
               MT_SOME(route->requests, "request", "requests"), median);
    finding->advice = spike_advice(inquiry, route);
}

void mt_find_exhaustion(const mt_inquiry *inquiry)
{
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->exhausted > 0 && !route->is_spike_fixed) {
            report_exhausted(inquiry, route);
        }
    }
}

void mt_find_spikes(const mt_inquiry *inquiry)
{
    apr_hash_t *sites = mt_survey_sites(inquiry);
    MT_EACH (const mt_route, route, inquiry->suspects) {
        if (route->verdict == MT_SPIKE && route->exhausted <= 0 &&
            !mt_find_heavy_site(inquiry, sites, route) && !mt_find_program_spike(inquiry, route)) {
            report_spike(inquiry, route);
        }
    }
}
