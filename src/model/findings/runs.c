/* What the run before this one was doing, if it was killed. */
#include "model/culprits.h"
#include "model/findings/steps.h"
#include "model/runs.h"

static const char *what_was_growing(const mt_inquiry *inquiry, const mt_run *run)
{
    const mt_route *route = mt_length(run->routes) ? mt_list_item(run->routes, 0) : NULL;
    if (!route || route->verdict != MT_GROWING) {
        return NULL;
    }
    const mt_culprit *culprit = mt_first_culprit(route, MT_KEPT);
    /* The verdict outlives the workers that held the memory. */
    const char *deed = route->kept_bytes > 0 ? MT_SAY("leaked %s", MT_SIZE(route->kept_bytes))
                                             : "been found to leak";
    return MT_SAY("%s had %s%s%s", mt_route_subject(inquiry, route), deed, culprit ? ", " : "",
                  culprit ? mt_culprit_words(inquiry->pool, culprit) : "");
}

/* A sentence with a space before it, or nothing. */
static const char *onset(const mt_inquiry *inquiry, const mt_run *run)
{
    enum { TELLING_SECONDS = 2 * 3600 }; /* the hours file has a resolution of one hour */
    const mt_route *route = mt_list_item(run->routes, 0);
    int64_t seconds = mt_subtract(run->until, route->troubled_since);
    if (seconds == MT_ABSENT) {
        return "";
    }
    return MT_SAY(" %s had been growing for %s%s.", mt_route_subject(inquiry, route),
                  seconds < TELLING_SECONDS ? "less than " : "about ",
                  mt_human_seconds(inquiry->pool, mt_max(seconds, TELLING_SECONDS)));
}

void mt_find_killed_run(const mt_inquiry *inquiry)
{
    const mt_snapshot *snapshot = inquiry->snapshot;
    const mt_run *run =
        mt_length(snapshot->previous_runs) ? mt_list_item(snapshot->previous_runs, 0) : NULL;
    if (!run || run->ended != MT_KILLED) {
        return;
    }
    const char *running = mt_what_requests_held(inquiry, run->running, MT_ABSENT, MT_ABSENT,
                                                MT_NOTEWORTHY_RUNNING_BYTES);
    const char *growing = what_was_growing(inquiry, run);
    const char *circumstances = running && growing ? MT_SAY("while %s and %s", running, growing)
                                : running          ? MT_SAY("while %s", running)
                                : growing          ? MT_SAY("after %s", growing)
                                          : "with no large request or growing route on record";
    mt_finding *finding = mt_add_finding(
        inquiry, "killed", MT_SAY("The server's previous run was killed %s.", circumstances));
    int64_t age_seconds = mt_max(mt_subtract(snapshot->server.time, run->until), 0);
    const char *sizes = run->anon_bytes > 0
                            ? MT_SAY(" Its processes then had %s%s, and the largest %s.",
                                     run->estimated ? "about " : "", MT_SIZE(run->anon_bytes),
                                     MT_SIZE(run->largest_anon_bytes))
                            : "";
    finding->evidence = MT_SAY("It did not stop in order. Its last sign of life was %s ago.%s%s",
                               mt_human_seconds(inquiry->pool, age_seconds), sizes,
                               growing ? onset(inquiry, run) : "");
    finding->advice = "Look for the OOM killer in the kernel's log (journalctl -k), and for a "
                      "crash of the machine or a stop that timed out.";
}
