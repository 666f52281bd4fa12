/* One plan for httpd and all backends, in which every worker can be at its largest at once; and the
 * advice for each setting that allows more. */
#include "model/findings/steps.h"

#include <math.h>
#include <string.h>

#include "model/findings/needs.h"
#include "model/plan.h"
#include "model/workers.h"

/* One part in this many of the memory is left to the kernel and the page cache. */
enum { SPARE_PARTS = 10 };

/* Of those groups that have a size to plan for. httpd is the first, if it has one. */
typedef struct {
    int count;
    mt_plan_group *groups;
    mt_backend **backends; /* for each group; NULL for httpd */
} plan;

static bool is_planned(const mt_backend *backend)
{
    return backend->sizing.worker_bytes > 0 && !backend->sizing.has_ended;
}

/* All of Passenger's applications take their workers from one pool. */
static bool is_pooled(const mt_backend *backend)
{
    return is_planned(backend) && !strcmp(backend->kind, "passenger");
}

/* Any application can come to have the whole pool, so the largest stands for all in the plan. */
static const mt_backend *largest_in_pool(const mt_snapshot *snapshot)
{
    const mt_backend *largest = NULL;
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        if (is_pooled(backend) &&
            (!largest || backend->sizing.worker_bytes > largest->sizing.worker_bytes)) {
            largest = backend;
        }
    }
    return largest;
}

static void copy_pool_figures(const mt_snapshot *snapshot)
{
    const mt_backend *largest = largest_in_pool(snapshot);
    MT_EACH (mt_backend, backend, largest ? snapshot->backends : NULL) {
        if (is_pooled(backend)) {
            backend->sizing.worker_bytes = largest->sizing.worker_bytes;
            backend->sizing.room_bytes = largest->sizing.room_bytes;
            backend->sizing.workers_that_fit = largest->sizing.workers_that_fit;
        }
    }
}

static int64_t held_by(const mt_list *workers)
{
    int64_t sum = 0;
    MT_EACH (const mt_child, worker, workers) {
        sum = mt_add(sum, mt_worker_held_bytes(worker));
    }
    return sum;
}

/* The room is the limit, less a spare part and what is in use outside the plan. Where the kernel
 * does not tell that, it is at least what the processes that are known hold. */
static void find_room(const mt_snapshot *snapshot, mt_limit *limit)
{
    int64_t planned = 0, unplanned = 0;
    if (limit->holds_httpd) {
        unplanned = mt_max(snapshot->parent.anon_bytes, 0);
        *(snapshot->sizing.child_bytes > 0 ? &planned : &unplanned) += held_by(snapshot->children);
    }
    MT_EACH (const int, place, limit->backends) {
        const mt_backend *backend = mt_list_item(snapshot->backends, *place);
        int64_t *sum = is_planned(backend) ? &planned : &unplanned;
        *sum = mt_add(*sum, held_by(backend->workers));
    }
    limit->spare_bytes = limit->limit_bytes / SPARE_PARTS;
    limit->other_bytes = mt_max(mt_subtract(limit->used_bytes, planned), mt_max(unplanned, 0));
    limit->room_bytes = mt_max(limit->limit_bytes - limit->spare_bytes - limit->other_bytes, 0);
    limit->shares = NULL;
}

static bool holds(const mt_snapshot *snapshot, const mt_limit *limit, const mt_backend *backend)
{
    MT_EACH (const int, place, backend ? limit->backends : NULL) {
        if (mt_list_item(snapshot->backends, *place) == backend) {
            return true;
        }
    }
    return !backend && limit->holds_httpd;
}

/* Of httpd, if `backend` is NULL. NULL if nothing is known to limit it. */
static const mt_limit *lowest_limit(const mt_snapshot *snapshot, const mt_backend *backend)
{
    const mt_limit *lowest = NULL;
    MT_EACH (const mt_limit, limit, snapshot->sizing.limits) {
        if (limit->limit_bytes > 0 && holds(snapshot, limit, backend) &&
            (!lowest || limit->limit_bytes < lowest->limit_bytes)) {
            lowest = limit;
        }
    }
    return lowest;
}

static void add_group(const mt_inquiry *inquiry, plan *to, mt_backend *backend, int64_t bytes,
                      int64_t wanted)
{
    const mt_list *limits = inquiry->snapshot->sizing.limits;
    mt_list *rooms = apr_array_make(inquiry->pool, 1, sizeof(int));
    for (int i = 0; i < mt_length(limits); i++) {
        const mt_limit *limit = mt_list_item(limits, i);
        if (limit->limit_bytes > 0 && holds(inquiry->snapshot, limit, backend)) {
            APR_ARRAY_PUSH(rooms, int) = i;
        }
    }
    if (rooms->nelts) {
        to->backends[to->count] = backend;
        to->groups[to->count++] =
            (mt_plan_group){.process_bytes = bytes, .wanted = wanted, .rooms = rooms};
    }
}

static int64_t threads_per_child(const mt_sizing *sizing)
{
    return mt_max(sizing->threads_per_child, 1);
}

static plan make_plan(const mt_inquiry *inquiry, int64_t child_bytes)
{
    const mt_snapshot *snapshot = inquiry->snapshot;
    const mt_sizing *sizing = &snapshot->sizing;
    size_t most = (size_t)mt_length(snapshot->backends) + 1;
    plan made = {0, apr_palloc(inquiry->pool, most * sizeof(mt_plan_group)),
                 apr_palloc(inquiry->pool, most * sizeof(mt_backend *))};
    if (child_bytes > 0) {
        int64_t threads = threads_per_child(sizing);
        int64_t workers = mt_max(sizing->max_request_workers, 0);
        add_group(inquiry, &made, NULL, child_bytes, workers / threads + (workers % threads > 0));
    }
    const mt_backend *largest = largest_in_pool(snapshot);
    MT_EACH (mt_backend, backend, snapshot->backends) {
        if (is_pooled(backend) ? backend == largest : is_planned(backend)) {
            add_group(inquiry, &made, backend, backend->sizing.worker_bytes,
                      backend->sizing.max_workers);
        }
    }
    int64_t *rooms = apr_palloc(inquiry->pool, (size_t)mt_length(sizing->limits) * sizeof *rooms);
    for (int i = 0; i < mt_length(sizing->limits); i++) {
        rooms[i] = APR_ARRAY_IDX(sizing->limits, i, mt_limit).room_bytes;
    }
    mt_plan_divide(made.groups, made.count, rooms);
    return made;
}

static int64_t threads_in(const mt_sizing *sizing, int64_t children)
{
    return llround(fmin((double)children * (double)threads_per_child(sizing), 1e18));
}

static void write_down(const mt_inquiry *inquiry, const mt_plan_group *group, mt_backend *backend)
{
    mt_sizing *sizing = &inquiry->snapshot->sizing;
    MT_EACH (const int, place, group->rooms) {
        mt_limit *limit = mt_list_item(sizing->limits, *place);
        *(mt_share *)mt_list_add(inquiry->pool, &limit->shares, &mt_share_schema) =
            (mt_share){backend ? backend->name : NULL, group->processes, group->process_bytes};
    }
    if (backend) {
        backend->sizing.room_bytes = group->bytes;
        backend->sizing.workers_that_fit = group->processes;
        return;
    }
    sizing->room_bytes = group->bytes;
    sizing->children_that_fit = group->processes;
    sizing->workers_that_fit = threads_in(sizing, group->processes);
    if (sizing->top_route) {
        /* Even an idle child has pages of its own. */
        plan fixed = make_plan(inquiry, mt_max(sizing->child_bytes - sizing->saving_bytes, MT_MIB));
        sizing->workers_that_fit_after_fix = threads_in(sizing, fixed.groups[0].processes);
    }
}

static int64_t unshared_bytes(const mt_limit *limit)
{
    int64_t bytes = limit->room_bytes;
    MT_EACH (const mt_share, share, limit->shares) {
        bytes -= share->processes * share->process_bytes;
    }
    return bytes;
}

/* Tells of the limit that has stopped the group. */
static const char *room_evidence(const mt_inquiry *inquiry, const mt_plan_group *group)
{
    const mt_limit *fullest = NULL;
    MT_EACH (const int, place, group->rooms) {
        const mt_limit *limit = mt_list_item(inquiry->snapshot->sizing.limits, *place);
        fullest = fullest && unshared_bytes(fullest) <= unshared_bytes(limit) ? fullest : limit;
    }
    int others = fullest ? mt_length(fullest->shares) - 1 : 0;
    const char *shared =
        others > 0
            ? MT_SAY(" The plan gives it %s of that, and the rest to %s.", MT_SIZE(group->bytes),
                     MT_SOME(others, "other group of workers", "other groups of workers"))
            : "";
    return fullest ? MT_SAY("Of the %s's %s, %s is left after a tenth to spare and what else runs "
                            "now.%s",
                            fullest->source, MT_SIZE(fullest->limit_bytes),
                            MT_SIZE(fullest->room_bytes), shared)
                   : "";
}

/* A sentence with a space before it, if the size to plan for is more than any has had. */
static const char *coinciding(const mt_inquiry *inquiry, const char *who, int64_t at_once,
                              int64_t largest_bytes, int64_t planned_bytes)
{
    return planned_bytes > largest_bytes && at_once > 1
               ? MT_SAY(" A %s has run %s at once, and that many of its largest would take it to "
                        "%s.",
                        who, MT_SOME(at_once, "request", "requests"), MT_SIZE(planned_bytes))
               : "";
}

static void advise_httpd(const mt_inquiry *inquiry, const mt_plan_group *group)
{
    const mt_sizing *sizing = &inquiry->snapshot->sizing;
    if (sizing->max_request_workers <= sizing->workers_that_fit) {
        return;
    }
    const char *need = MT_SAY("One child has needed %s%s.", MT_SIZE(sizing->largest_bytes),
                              sizing->top_route ? MT_SAY(", for %s", sizing->top_route) : "");
    mt_finding *finding =
        mt_add_finding(inquiry, "sizing",
                       sizing->workers_that_fit
                           ? MT_SAY("Set MaxRequestWorkers to %" APR_INT64_T_FMT " or less. %s",
                                    sizing->workers_that_fit, need)
                           : MT_SAY("There may not be memory for even one child. %s", need));
    finding->evidence = MT_SAY("MaxRequestWorkers is %s.%s %s That holds %s, with %s in all.",
                               mt_human_count(inquiry->pool, sizing->max_request_workers),
                               coinciding(inquiry, "child", mt_spikes_per_child(sizing),
                                          sizing->largest_bytes, sizing->child_bytes),
                               room_evidence(inquiry, group),
                               MT_SOME(sizing->children_that_fit, "such child", "such children"),
                               MT_SOME(sizing->workers_that_fit, "worker", "workers"));
    finding->advice =
        sizing->top_route
            ? MT_SAY("Or fix %s, which would make room for up to %s. Reset the statistics after "
                     "that, since the largest child is remembered for 8 days.",
                     sizing->top_route,
                     mt_human_count(inquiry->pool, sizing->workers_that_fit_after_fix))
            : "Or add memory.";
}

static void advise_backend(const mt_inquiry *inquiry, const mt_plan_group *group,
                           const mt_backend *backend)
{
    const mt_backend_sizing *sizing = &backend->sizing;
    bool is_told = sizing->max_workers > 0;
    int64_t count =
        is_told ? sizing->max_workers : mt_max(sizing->most_workers, mt_length(backend->workers));
    if (count <= sizing->workers_that_fit) {
        return;
    }
    const char *of_name = MT_SAY(" of %s", backend->name);
    const char *need = MT_SAY("One worker%s has needed %s.", is_pooled(backend) ? of_name : "",
                              MT_SIZE(sizing->largest_bytes));
    mt_finding *finding = mt_add_finding(
        inquiry, "sizing",
        sizing->workers_that_fit
            ? MT_SAY("Set %s%s to %" APR_INT64_T_FMT " or less. %s",
                     sizing->setting ? sizing->setting : "the number of workers",
                     is_pooled(backend) ? "" : of_name, sizing->workers_that_fit, need)
            : MT_SAY("There may not be memory for even one worker of %s. %s", backend->name, need));
    finding->evidence = MT_SAY("It %s %s.%s %s", is_told ? "can run" : "has run",
                               MT_SOME(count, "worker", "workers"),
                               coinciding(inquiry, "worker", sizing->concurrency,
                                          sizing->largest_bytes, sizing->worker_bytes),
                               room_evidence(inquiry, group));
    finding->advice = "Or fix the route that takes the most, or add memory.";
}

static void gather_facts(const mt_inquiry *inquiry)
{
    mt_snapshot *snapshot = inquiry->snapshot;
    const mt_limit *lowest = lowest_limit(snapshot, NULL);
    if (lowest) {
        snapshot->sizing.limit_bytes = lowest->limit_bytes;
        snapshot->sizing.limit_source = lowest->source;
        snapshot->sizing.used_bytes = lowest->used_bytes;
    }
    mt_size_child(inquiry);
    MT_EACH (mt_backend, backend, snapshot->backends) {
        lowest = backend->notice && !backend->workers ? NULL : lowest_limit(snapshot, backend);
        backend->sizing.limit_bytes = lowest ? lowest->limit_bytes : MT_ABSENT;
        mt_size_worker(backend);
    }
    MT_EACH (mt_limit, limit, snapshot->sizing.limits) {
        if (limit->limit_bytes > 0) {
            find_room(snapshot, limit);
        }
    }
}

void mt_find_overcommitment(const mt_inquiry *inquiry)
{
    gather_facts(inquiry);
    plan made = make_plan(inquiry, inquiry->snapshot->sizing.child_bytes);
    for (int i = 0; i < made.count; i++) {
        write_down(inquiry, &made.groups[i], made.backends[i]);
    }
    copy_pool_figures(inquiry->snapshot);
    for (int i = 0; i < made.count; i++) {
        if (made.backends[i]) {
            advise_backend(inquiry, &made.groups[i], made.backends[i]);
        }
        else {
            advise_httpd(inquiry, &made.groups[i]);
        }
    }
}
