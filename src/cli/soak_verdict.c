#include "cli/soak_verdict.h"

#include <string.h>

#include <apr_strings.h>

#include "cli/terminal/listing.h"
#include "cli/floors.h"
#include "model/schema.h"
#include "model/route.h"
#include "model/human.h"

/* A request is counted a moment after its answer has gone out. */
enum { UNCOUNTED_REQUESTS = 2 };

/* Memory over the soak: of all children together, and of whichever has most. */
typedef struct {
    mt_list *points;
    mt_floors total, most;
} course;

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

static void add_point(course *to, int64_t requests, int64_t total, int64_t most)
{
    APR_ARRAY_PUSH(to->points, mt_point) = (mt_point){requests, total};
    mt_floors_add(&to->total, requests, requests - to->total.requests, total);
    mt_floors_add(&to->most, requests, requests - to->most.requests, most);
}

static bool rises(const mt_floors *floors)
{
    return mt_floors_growth(floors) != MT_ABSENT;
}

static bool has_child(const mt_snapshot *snapshot, int64_t pid)
{
    MT_EACH (const mt_child, child, snapshot->children) {
        if (child->pid == pid) {
            return true;
        }
    }
    return false;
}

/* Fills both courses, and returns whether a child that had served requests exited meanwhile. */
static bool collect(const mt_list *readings, const char *route_id, course *kept, course *size)
{
    const mt_soak_reading *last = mt_list_item(readings, readings->nelts - 1);
    bool has_exit = false;
    MT_EACH (const mt_soak_reading, reading, readings) {
        const mt_route *route = mt_route_find(reading->snapshot.routes, route_id);
        int64_t largest = MT_ABSENT;
        MT_EACH (const mt_child, child, reading->snapshot.children) {
            largest = mt_max(largest, child->anon_bytes);
            has_exit |= child->requests > 0 && !has_child(&last->snapshot, child->pid);
        }
        add_point(kept, reading->requests, route ? route->kept_bytes : MT_ABSENT,
                  route ? route->kept_child_max_bytes : MT_ABSENT);
        add_point(size, reading->requests, reading->snapshot.server.anon_bytes, largest);
    }
    return has_exit;
}

/* NULL if the soak can show a plateau. */
static const char *doubt(const mt_route *route, const course *judged, int64_t requests,
                         bool has_exit)
{
    if (route->verdict == MT_EXTERNAL) {
        return "its work runs in another process, whose memory httpd cannot see";
    }
    if (!judged->total.length) {
        return "the server's probes are off";
    }
    if (has_exit) {
        return "children exited during the soak, and their memory with them; soak a server that "
               "keeps its children (MaxConnectionsPerChild 0)";
    }
    if (rises(&judged->total)) {
        return "memory still rises, but over so many children that each may be warming up; send "
               "more requests";
    }
    return requests <= MT_WARM_UP_REQUESTS ? "so few requests may all be warm-up" : NULL;
}

mt_soak_result mt_soak_judge(apr_pool_t *pool, const mt_list *readings, const char *name)
{
    const mt_soak_reading *last = mt_list_item(readings, readings->nelts - 1);
    const mt_route *route = find_route(pool, mt_list_item(readings, 0), last, name);
    course kept = {.points = apr_array_make(pool, readings->nelts, sizeof(mt_point))};
    course size = {.points = apr_array_make(pool, readings->nelts, sizeof(mt_point))};
    bool has_exit = collect(readings, route->id, &kept, &size);

    bool is_measured = route->kept_bytes != MT_ABSENT;
    const course *judged = is_measured ? &kept : &size;
    int64_t growth = mt_floors_growth(&judged->total);
    bool is_accused = route->verdict == MT_GROWING;
    if (has_exit && is_accused) {
        growth = route->growth_bytes_per_request; /* the server judges each child alone */
    }
    else if (!is_accused && !rises(&judged->most)) {
        growth = MT_ABSENT; /* a step in each of many children adds up to a slope too */
    }
    mt_soak_result result = {MT_SOAK_PLATEAU, NULL, route, growth, kept.points, size.points};
    const char *title = mt_route_title(pool, route);
    const char *after = mt_human_some(pool, last->requests, "request", "requests");
    const char *reason = doubt(route, judged, last->requests, has_exit);
    if (growth != MT_ABSENT) {
        result.verdict = MT_SOAK_LEAK;
        result.summary = apr_psprintf(
            pool, "Leak: %s %s %s per request, and is still growing after %s.", title,
            is_measured ? "keeps" : "grows the children by", mt_human_bytes(pool, growth), after);
    }
    else if (reason) {
        result.verdict = MT_SOAK_UNKNOWN;
        result.summary = apr_psprintf(pool, "Cannot tell whether %s leaks: %s.", title, reason);
    }
    else {
        bool is_size_rising = rises(&size.total) && rises(&size.most);
        result.summary = apr_psprintf(
            pool, "Plateau: after %s, %s %s %s and shows no steady growth.%s", after, title,
            is_measured ? "keeps" : "leaves the children at",
            mt_human_bytes(pool, judged->total.last),
            is_size_rising ? " The children do grow, in memory that this route does not hold: see "
                             "the status page."
                           : "");
    }
    return result;
}
