#include "cli/soak_verdict.h"

#include <math.h>
#include <string.h>

#include <apr_strings.h>

#include "cli/terminal/listing.h"
#include "cli/explain.h"
#include "growth/curve.h"
#include "model/culprits.h"
#include "model/schema.h"
#include "model/route.h"
#include "model/human.h"

/* A request is counted a moment after its answer has gone out. */
enum { UNCOUNTED_REQUESTS = 2 };

/* What the soak's own readings show. */
typedef struct {
    mt_growth_answer kept; /* by the route, in all workers together */
    mt_growth_answer size; /* of the workers, each by its own requests */
    bool has_exit;         /* a worker that had served requests went, and its memory with it */
} observation;

typedef struct {
    int64_t pid, requests;
    const mt_soak_reading *last_seen;
    mt_curve size;
} worker;

static const mt_route *find_route(apr_pool_t *pool, const mt_soak_reading *first,
                                  const mt_soak_reading *last, const char *name)
{
    const mt_route *found = NULL;
    int64_t least = mt_max(last->requests - UNCOUNTED_REQUESTS, 1);
    MT_EACH (const mt_route, route, last->snapshot.routes) {
        const mt_route *before = mt_route_find(first->snapshot.routes, route->id);
        if (route->requests - (before ? before->requests : 0) < least ||
            (name && !mt_route_matches(pool, name, mt_route_title(pool, route)))) {
            continue;
        }
        if (found) {
            mt_fail("other clients were as busy: both '%s' and '%s' counted these requests; name "
                    "yours with --route",
                    mt_route_title(pool, found), mt_route_title(pool, route));
        }
        found = route;
    }
    if (!found) {
        mt_fail("no route%s on the status page counted these requests: they must all reach that "
                "one server, where MemTrack is On",
                name ? " of that name" : "");
    }
    return found;
}

int64_t mt_soak_size(const mt_snapshot *snapshot)
{
    int64_t bytes = snapshot->server.anon_bytes;
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        bytes = mt_add(bytes, backend->anon_bytes);
    }
    return bytes;
}

static worker *worker_of(mt_list *workers, int64_t pid)
{
    MT_EACH (worker, known, workers) {
        if (known->pid == pid) {
            return known;
        }
    }
    worker *added = apr_array_push(workers);
    added->pid = pid;
    return added;
}

static void follow_sizes(mt_list *workers, const mt_soak_reading *reading, const mt_list *seen)
{
    MT_EACH (const mt_child, child, seen) {
        worker *own = worker_of(workers, child->pid);
        if (child->requests > own->requests) {
            mt_curve_add(&own->size, reading->requests, child->requests - own->requests,
                         child->anon_bytes);
            own->requests = child->requests;
        }
        own->last_seen = reading;
    }
}

static observation observe(apr_pool_t *pool, const mt_list *readings, mt_soak_result *result)
{
    mt_list *workers = apr_array_make(pool, 1, sizeof(worker));
    mt_curve kept = {0};
    MT_EACH (const mt_soak_reading, reading, readings) {
        const mt_route *route = mt_route_find(reading->snapshot.routes, result->route->id);
        int64_t kept_bytes = route ? route->kept_bytes : MT_ABSENT;
        APR_ARRAY_PUSH(result->kept, mt_point) = (mt_point){reading->requests, kept_bytes};
        APR_ARRAY_PUSH(result->size, mt_point) =
            (mt_point){reading->requests, mt_soak_size(&reading->snapshot)};
        mt_curve_add(&kept, reading->requests, reading->requests - kept.requests, kept_bytes);
        follow_sizes(workers, reading, reading->snapshot.children);
        MT_EACH (const mt_backend, backend, reading->snapshot.backends) {
            follow_sizes(workers, reading, backend->workers);
        }
    }
    mt_growth_state sizes = {0};
    bool has_exit = false;
    MT_EACH (const worker, each, workers) {
        mt_curve_replay(&each->size, &sizes);
        has_exit |=
            each->requests > 0 && each->last_seen != mt_list_item(readings, readings->nelts - 1);
    }
    return (observation){mt_curve_answer(&kept), mt_growth_answer_of(&sizes), has_exit};
}

static bool is_level(const mt_growth_answer *answer)
{
    return answer->verdict == MT_GROWTH_NONE && !answer->is_suspected;
}

/* The route with the soak's verdict. The server's answer is preferred, since it has seen every
 * request in every worker. But that includes earlier requests, perhaps with another query, so the
 * soak's own readings can overrule it. */
static mt_route as_soaked(const mt_route *route, const mt_route *before, const observation *seen)
{
    mt_route soaked = *route;
    if (route->kept_bytes == MT_ABSENT && seen->size.requests && !mt_route_is_external(route)) {
        mt_route_set_growth(&soaked, &seen->size);
        soaked.kept_bytes = 0;
    }
    else if (route->verdict == MT_GROWING && is_level(&seen->kept) && !seen->has_exit) {
        mt_route_set_growth(&soaked, &seen->kept);
    }
    else if (route->verdict != MT_GROWING && before && before->judged && !is_level(&seen->kept)) {
        soaked.judged = false;
        soaked.requests_needed = mt_max(soaked.requests_needed, seen->kept.requests_needed);
    }
    return soaked;
}

/* By how much the last third of the points has risen above the rest; or
 * 0 if that may be noise. Sampling is noisy only where blocks come and go. */
static int64_t late_rise(const mt_list *points)
{
    enum { NOISE_DEVIATIONS = 4 };
    int64_t total = APR_ARRAY_IDX(points, points->nelts - 1, mt_point).requests;
    int64_t high[2] = {0, 0}, fall = 0;
    MT_EACH (const mt_point, point, points) {
        bool is_late = point->requests > total / 3 * 2;
        if (point->bytes != MT_ABSENT) {
            high[is_late] = mt_max(high[is_late], point->bytes);
            fall = mt_max(fall, high[is_late] - point->bytes);
        }
    }
    int64_t rise = high[1] - high[0];
    double deviation = fmin(sqrt((double)high[1] * MT_LEDGER_INTERVAL), (double)fall);
    return (double)rise > fmax(NOISE_DEVIATIONS * deviation, MT_LEAST_GAIN_BYTES) ? rise : 0;
}

static const char *about_leak(apr_pool_t *pool, const mt_soak_result *result, const char *after)
{
    const mt_route *route = result->route;
    const mt_culprit *culprit = mt_first_culprit(route, MT_KEPT);
    return apr_psprintf(pool, "Leak: %s %s %s per request%s%s, and is still growing after %s.",
                        mt_route_title(pool, route),
                        route->kept_bytes != MT_ABSENT ? "keeps" : "grows the children by",
                        mt_human_bytes(pool, result->growth_bytes_per_request), culprit ? " " : "",
                        culprit ? mt_culprit_words(pool, culprit) : "", after);
}

static const char *about_plateau(apr_pool_t *pool, const mt_soak_result *result,
                                 const observation *seen, const char *after)
{
    const mt_route *route = result->route;
    const mt_point *size = mt_list_item(result->size, result->size->nelts - 1);
    bool is_measured = route->kept_bytes != MT_ABSENT;
    const char *caveat =
        route->verdict == MT_GROWING
            ? " Earlier requests to this route did leak: see the status page."
        : seen->size.verdict == MT_GROWTH_STEADY
            ? " The children do grow, in memory that this route does not hold: see the status page."
            : "";
    return apr_psprintf(
        pool, "Plateau: after %s, %s %s %s and shows no steady growth.%s", after,
        mt_route_title(pool, route), is_measured ? "keeps" : "leaves the children at",
        mt_human_bytes(pool, is_measured ? route->kept_bytes : size->bytes), caveat);
}

mt_soak_result mt_soak_judge(apr_pool_t *pool, const mt_list *readings, const char *name,
                             bool grew_too_much)
{
    const mt_soak_reading *last = mt_list_item(readings, readings->nelts - 1);
    const mt_soak_reading *first = mt_list_item(readings, 0);
    mt_soak_result result = {.route = find_route(pool, first, last, name),
                             .growth_bytes_per_request = MT_ABSENT,
                             .kept = apr_array_make(pool, readings->nelts, sizeof(mt_point)),
                             .size = apr_array_make(pool, readings->nelts, sizeof(mt_point))};
    const observation seen = observe(pool, readings, &result);
    const mt_route soaked =
        as_soaked(result.route, mt_route_find(first->snapshot.routes, result.route->id), &seen);
    const char *after = mt_human_some(pool, last->requests, "request", "requests");
    const char *doubt = mt_growth_doubt(pool, &soaked);
    bool is_measured = result.route->kept_bytes != MT_ABSENT;
    int64_t rise = late_rise(is_measured ? result.kept : result.size);
    if (!doubt && rise) {
        doubt = apr_psprintf(
            pool, "%s rose by %s in the last third of %s, but not steadily; send more",
            is_measured ? "what it keeps" : "the children", mt_human_bytes(pool, rise), after);
    }
    /* More requests, as the doubt advises, could take all of the machine's memory. */
    if (doubt && grew_too_much && !mt_route_is_external(&soaked) && result.route->kept_bytes > 0) {
        doubt = apr_psprintf(pool,
                             "it keeps %s after only %s, as a large leak or cache would; raise "
                             "--stop-at to tell them apart",
                             mt_human_bytes(pool, result.route->kept_bytes), after);
    }
    if (soaked.verdict == MT_GROWING) {
        result.verdict = MT_SOAK_LEAK;
        result.growth_bytes_per_request = soaked.growth_bytes_per_request;
        result.summary = about_leak(pool, &result, after);
    }
    else if (doubt) {
        result.verdict = MT_SOAK_UNKNOWN;
        result.summary = apr_psprintf(pool, "Cannot tell whether %s leaks: %s.",
                                      mt_route_title(pool, result.route), doubt);
    }
    else {
        result.verdict = MT_SOAK_PLATEAU;
        result.summary = about_plateau(pool, &result, &seen, after);
    }
    return result;
}
