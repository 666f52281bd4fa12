/* Findings about workers that grow while no route is to blame. They start from the kernel's figure,
 * and take off what is known to be no leak. */
#include "model/findings/steps.h"

#include <string.h>

#include "model/culprits.h"
#include "model/holders.h"
#include "model/trend.h"
#include "model/worker_rise.h"

enum { SECONDS_PER_HOUR = 3600 };

/* httpd's children, or one backend's workers. */
typedef struct {
    const mt_backend *backend; /* NULL for httpd */
    const char *name;
    const mt_inspection *inspection; /* of one that is alive, or NULL */
} group;

static bool is_same_backend(const char *name, const mt_backend *backend)
{
    return name && backend ? !strcmp(name, backend->name) : !name && !backend;
}

static group group_of(const mt_inquiry *inquiry, const mt_backend *backend)
{
    group own = {backend, backend ? backend->name : "httpd", NULL};
    MT_EACH (const mt_inspection, inspection, inquiry->snapshot->inspections) {
        if (is_same_backend(inspection->backend, backend) &&
            mt_has_worker(inquiry->snapshot, inspection->pid)) {
            own.inspection = inspection;
        }
    }
    return own;
}

static const char *at_line(const mt_inquiry *inquiry, const mt_holder *holder)
{
    const mt_culprit line = {.location = holder->location};
    return holder->location ? MT_SAY(", %s", mt_culprit_words(inquiry->pool, &line)) : "";
}

/* Returns the bytes of those that it has reported. */
static int64_t add_holders_finding(const mt_inquiry *inquiry, const group *own)
{
    int64_t bytes = 0;
    if (!own->inspection) {
        return bytes;
    }
    MT_EACH (const mt_holder, holder, own->inspection->holders) {
        if (holder->trend != MT_HOLDER_GROWING || holder->routes) {
            continue;
        }
        mt_finding *finding = mt_add_finding(inquiry, "worker",
                                             MT_SAY("A worker of %s leaks into %s%s.", own->name,
                                                    holder->name, at_line(inquiry, holder)));
        finding->bytes = holder->bytes;
        finding->evidence = MT_SAY(
            "%s No route stands out: very many add to it, or a thread does that serves none.",
            mt_holder_evidence(inquiry, holder));
        finding->advice = mt_holder_advice(inquiry, holder);
        bytes = mt_add(bytes, holder->bytes);
    }
    return bytes;
}

static int64_t growing_routes_bytes(const mt_inquiry *inquiry, const group *own)
{
    int64_t bytes = 0;
    MT_EACH (const mt_route, route, inquiry->suspects) {
        /* A route with a backend can leak in httpd too. */
        if (route->verdict == MT_GROWING &&
            (!own->backend || is_same_backend(route->backend, own->backend))) {
            bytes = mt_add(bytes, route->kept_child_max_bytes);
        }
    }
    return bytes;
}

/* Garbage, malloc's free space and caches with a limit. Their fraction of the inspected worker is
 * applied to this worker's size. Otherwise their growth since the inspection would look like a
 * leak. */
static int64_t harmless_bytes(const mt_inspection *inspection, const mt_child *worker)
{
    if (!inspection || inspection->anon_bytes <= 0 || worker->anon_bytes <= 0) {
        return 0;
    }
    double bytes =
        (double)mt_max(inspection->garbage_bytes, 0) + (double)mt_resident_free_bytes(inspection);
    MT_EACH (const mt_holder, holder, inspection->holders) {
        bytes += holder->trend == MT_HOLDER_CACHE ? (double)mt_max(holder->bytes, 0) : 0;
    }
    double share = bytes / (double)inspection->anon_bytes;
    return share < 1 ? (int64_t)(share * (double)worker->anon_bytes) : worker->anon_bytes;
}

static const mt_holder *rising_holder(const group *own, int64_t least_bytes)
{
    if (!own->inspection) {
        return NULL;
    }
    MT_EACH (const mt_holder, holder, own->inspection->holders) {
        if (holder->trend >= MT_HOLDER_RISING && holder->bytes >= least_bytes) {
            return holder;
        }
    }
    return NULL;
}

static const mt_route *largest_keeper(const mt_inquiry *inquiry, const group *own)
{
    const mt_route *largest = NULL;
    MT_EACH (const mt_route, route, inquiry->snapshot->routes) {
        if (is_same_backend(route->backend, own->backend) &&
            route->kept_bytes > (largest ? largest->kept_bytes : 0)) {
            largest = route;
        }
    }
    return largest;
}

/* The end of the headline, a sentence of evidence, and the step that would tell more. */
typedef struct {
    const char *where, *evidence, *advice;
} explanation;

static explanation explain(const mt_inquiry *inquiry, const group *own, const mt_child *worker,
                           int64_t rise_bytes)
{
    static const char unknown[] = ", and where is not known";
    int64_t most_bytes = rise_bytes / 2;
    const mt_holder *holder = rising_holder(own, most_bytes / 2);
    const mt_route *keeper = largest_keeper(inquiry, own);
    const char *inspect = own->inspection ? "With MemTrackAdmin On, press Inspect now twice, a few "
                                            "minutes apart, and compare the holders and classes."
                                          : NULL;
    if (own->backend && !own->backend->agent) {
        return (explanation){unknown,
                             "Its backend has no agent, so a leak cannot be told from a cache that "
                             "is filling, nor which route does it.",
                             mt_agent_advice(inquiry, own->backend)};
    }
    if (holder) {
        return (explanation){MT_SAY(", in %s%s", holder->name, at_line(inquiry, holder)),
                             mt_holder_evidence(inquiry, holder),
                             mt_holder_advice(inquiry, holder)};
    }
    if (keeper && worker->kept_bytes >= mt_max(most_bytes, worker->background_bytes)) {
        return (explanation){
            ", in what its routes keep",
            MT_SAY("They keep %s in it. %s keeps the most.", MT_SIZE(worker->kept_bytes),
                   mt_route_subject(inquiry, keeper)),
            "Send that route more requests with memtrack soak, or take a profile."};
    }
    if (worker->background_bytes >= most_bytes) {
        return (explanation){
            ", probably outside any request",
            MT_SAY("It holds %s that was allocated between requests or by a background thread.",
                   MT_SIZE(worker->background_bytes)),
            inspect ? inspect : "Look at the code that starts threads or timers in it."};
    }
    if (mt_has_many_threads(inquiry, worker)) {
        return (explanation){", probably in the stacks of its threads",
                             MT_SAY("It has %s.", MT_SOME(worker->threads, "thread", "threads")),
                             MT_THREADS_ADVICE};
    }
    if (worker->kept_bytes == MT_ABSENT) {
        return (explanation){unknown, "Its heap is not measured.",
                             "The notice under Probes says why, and what to change."};
    }
    return (explanation){
        unknown,
        "Neither its routes nor its background threads keep that much in the probes' sight. It may "
        "be an interpreter's small objects, malloc's free space, or a library's own allocator.",
        inspect ? inspect
                : "Run \"pmap -x\" on it twice, a few minutes apart, to see which mapping grows."};
}

static void add_rise_finding(const mt_inquiry *inquiry, const group *own, const mt_child *worker,
                             mt_worker_rise rise)
{
    explanation found = explain(inquiry, own, worker, rise.bytes);
    const char *subject = own->backend
                              ? MT_SAY("Worker %" APR_INT64_T_FMT " of %s", worker->pid, own->name)
                              : MT_SAY("Child %" APR_INT64_T_FMT, worker->pid);
    mt_finding *finding =
        mt_add_finding(inquiry, "worker",
                       MT_SAY("%s is growing steadily, by %s an hour%s.", subject,
                              MT_SIZE(worker->growth_bytes_per_hour), found.where));
    finding->bytes = rise.bytes;
    finding->evidence = MT_SAY("It has gained %s in %s, and is now at %s. %s", MT_SIZE(rise.bytes),
                               mt_human_seconds(inquiry->pool, rise.seconds),
                               MT_SIZE(worker->anon_bytes), found.evidence);
    finding->advice = found.advice;
}

/* Adds at most one finding on a group's rise, for the worker that has gained most. */
static void find_in(const mt_inquiry *inquiry, const mt_backend *backend, mt_list *workers)
{
    group own = group_of(inquiry, backend);
    int64_t named_bytes =
        mt_add(add_holders_finding(inquiry, &own), growing_routes_bytes(inquiry, &own));
    const mt_child *steepest = NULL;
    mt_worker_rise most = {0};
    MT_EACH (mt_child, worker, workers) {
        mt_worker_rise rise = mt_worker_rise_of(worker, inquiry->snapshot->server.time);
        mt_worker_rise rest = {rise.bytes - harmless_bytes(own.inspection, worker), rise.seconds};
        bool is_growing = mt_rise_is_growth(rest, worker->anon_bytes);
        worker->growth_bytes_per_hour = is_growing
                                            ? rise.bytes / rise.seconds * SECONDS_PER_HOUR
                                            : mt_trend_of_history(&worker->anon_history).rate;
        if (is_growing && rise.bytes > most.bytes && named_bytes < rest.bytes / 4) {
            steepest = worker;
            most = rise;
        }
    }
    if (steepest) {
        add_rise_finding(inquiry, &own, steepest, most);
    }
}

void mt_find_growing_workers(const mt_inquiry *inquiry)
{
    find_in(inquiry, NULL, inquiry->snapshot->children);
    MT_EACH (const mt_backend, backend, inquiry->snapshot->backends) {
        find_in(inquiry, backend, backend->workers);
    }
}
