/* A spike that is not in the worker, but in a program that the request runs. */
#include "model/findings/steps.h"

bool mt_find_program_spike(const mt_inquiry *inquiry, const mt_route *route)
{
    int64_t bytes = route->max[MT_SUBPROCESS_PEAK_BYTES];
    if (bytes <= mt_max(route->max[MT_PEAK_BYTES], 0)) {
        return false;
    }
    mt_finding *finding = mt_add_finding(inquiry, "spike",
                                         MT_SAY("%s runs a program that takes up to %s.",
                                                mt_route_subject(inquiry, route), MT_SIZE(bytes)));
    finding->route_id = route->id;
    finding->evidence =
        MT_SAY("%s of %s reached MemTrackGreedy. The program is a process of its own, so no "
               "worker's size shows it and no interpreter's limit holds it.",
               mt_human_count(inquiry->pool, route->spikes),
               MT_SOME(route->requests, "request", "requests"));
    finding->advice = "Limit the size of its input, give the program a memory limit of its own, "
                      "or run it from a queue so that only a few run at once.";
    return true;
}
