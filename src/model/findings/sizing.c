/* How many workers fit if each grows as large as the largest seen, for httpd and for each backend,
 * and what fixing the route that made the largest would change. */
#include "model/findings/steps.h"

#include <math.h>

#include "model/route.h"

/* One part in this many of the memory is left to the kernel and the page cache. */
enum { SPARE_PARTS = 10 };

/* A route is named as the cause of a child's size for one part in this many, or more. */
enum { CAUSE_PARTS = 4 };

static int64_t gained_bytes(const mt_child *worker)
{
    return mt_max(mt_subtract(worker->anon_bytes, mt_max(worker->birth_bytes, 0)), 0);
}

/* What one more worker like this costs at its largest. PSS leaves out what workers share, but is
 * read seldom: what the worker has gained since birth is its own in any case. */
static int64_t own_bytes(const mt_child *worker)
{
    int64_t most = mt_max(worker->anon_max_bytes, worker->anon_bytes);
    if (worker->pss_bytes == MT_ABSENT) {
        return most;
    }
    return mt_max(worker->pss_bytes, mt_subtract(most, worker->birth_bytes));
}

static int64_t most_of(const mt_list *workers, int64_t (*bytes)(const mt_child *))
{
    int64_t most = MT_ABSENT;
    MT_EACH (const mt_child, worker, workers) {
        most = mt_max(most, bytes(worker));
    }
    return most;
}

static int64_t held_by(const mt_list *workers)
{
    int64_t sum = 0;
    MT_EACH (const mt_child, worker, workers) {
        sum = mt_add(sum, gained_bytes(worker));
    }
    return sum;
}

/* What these workers may take: the limit, less a spare part and what everything else holds now. */
static int64_t room_for(const mt_snapshot *snapshot, const mt_list *workers)
{
    int64_t known = mt_add(held_by(snapshot->children), snapshot->parent.anon_bytes);
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        known = mt_add(known, held_by(backend->workers));
    }
    int64_t others = mt_subtract(mt_max(snapshot->sizing.used_bytes, known), held_by(workers));
    int64_t limit = snapshot->sizing.limit_bytes;
    return mt_max(mt_subtract(limit - limit / SPARE_PARTS, others), 0);
}

static int64_t product(int64_t a, int64_t b)
{
    return llround(fmin((double)a * (double)b, 1e18));
}

static int64_t workers_that_fit(const mt_sizing *sizing, int64_t child_bytes)
{
    return product(sizing->room_bytes / mt_max(child_bytes, 1),
                   mt_max(sizing->threads_per_child, 1));
}

/* How many spikes a threaded child may have to hold at once. */
static int64_t spikes_at_once(const mt_sizing *sizing)
{
    return sizing->spike_bytes > 0
               ? mt_max(mt_min(sizing->concurrency, sizing->threads_per_child), 1)
               : 1;
}

/* A living child can be larger than the one remembered, which was measured after a request. */
static void blame_top_suspect(const mt_inquiry *inquiry, mt_sizing *sizing)
{
    const mt_route *top = mt_length(inquiry->suspects) ? mt_list_item(inquiry->suspects, 0) : NULL;
    int64_t held = !top || top->external_requests || top->backend ? 0
                   : top->verdict == MT_SPIKE                     ? top->max[MT_PEAK_BYTES]
                                                                  : top->kept_child_max_bytes;
    /* No fix makes a child smaller than it was born. */
    held = mt_min(held, most_of(inquiry->snapshot->children, gained_bytes));
    if (held > 0) {
        sizing->top_route_id = top->id;
        sizing->top_route = mt_route_title(inquiry->pool, top);
        sizing->saving_bytes = held;
    }
}

/* Fills in the size to plan for. Returns that of the largest child. */
static int64_t size_a_child(const mt_inquiry *inquiry, mt_sizing *sizing)
{
    const mt_list *children = inquiry->snapshot->children;
    int64_t largest = mt_max(sizing->largest_bytes, most_of(children, own_bytes));
    sizing->child_bytes = largest;
    if (!sizing->top_route_id) {
        blame_top_suspect(inquiry, sizing);
    }
    else if (spikes_at_once(sizing) > 1) {
        /* The largest child may have held several already, so the rest is not taken from it alone.
         */
        int64_t rest = mt_min(largest - sizing->spike_bytes, most_of(children, gained_bytes));
        rest = mt_max(rest, 0);
        int64_t spikes = product(spikes_at_once(sizing), sizing->spike_bytes);
        sizing->child_bytes = mt_max(largest, mt_add(rest, spikes));
        sizing->saving_bytes = sizing->child_bytes - rest;
    }
    return largest;
}

static const char *room_evidence(const mt_inquiry *inquiry, int64_t room_bytes)
{
    const mt_sizing *sizing = &inquiry->snapshot->sizing;
    return MT_SAY("Of the %s's %s, %s is left after a tenth to spare and what else runs now.",
                  sizing->limit_source, MT_SIZE(sizing->limit_bytes), MT_SIZE(room_bytes));
}

static void report(const mt_inquiry *inquiry, const mt_sizing *sizing, int64_t largest_bytes)
{
    bool is_cause = sizing->top_route && sizing->saving_bytes >= largest_bytes / CAUSE_PARTS;
    const char *cause = is_cause ? MT_SAY(", for %s", sizing->top_route) : "";
    const char *need = MT_SAY("One child has needed %s%s.", MT_SIZE(largest_bytes), cause);
    const char *fitting = mt_human_count(inquiry->pool, sizing->workers_that_fit);
    mt_finding *finding =
        mt_add_finding(inquiry, "sizing",
                       sizing->workers_that_fit
                           ? MT_SAY("Set MaxRequestWorkers to %" APR_INT64_T_FMT " or less. %s",
                                    sizing->workers_that_fit, need)
                           : MT_SAY("There may not be memory for even one child. %s", need));
    const char *together =
        sizing->child_bytes > largest_bytes
            ? MT_SAY(" A child has run %s at once, and that many such spikes would take it to %s.",
                     MT_SOME(spikes_at_once(sizing), "request", "requests"),
                     MT_SIZE(sizing->child_bytes))
            : "";
    finding->evidence =
        MT_SAY("MaxRequestWorkers is %s.%s %s That holds %s, with %s workers in all.",
               mt_human_count(inquiry->pool, sizing->max_request_workers), together,
               room_evidence(inquiry, sizing->room_bytes),
               MT_SOME(sizing->children_that_fit, "such child", "such children"), fitting);
    finding->advice =
        sizing->top_route
            ? MT_SAY("Or fix %s, which would make room for up to %s. Reset the statistics after "
                     "that, since the largest child is remembered for 8 days.",
                     sizing->top_route,
                     mt_human_count(inquiry->pool, sizing->workers_that_fit_after_fix))
            : "Or add memory.";
}

static void size_httpd(const mt_inquiry *inquiry)
{
    mt_sizing *sizing = &inquiry->snapshot->sizing;
    int64_t largest_bytes = size_a_child(inquiry, sizing);
    if (largest_bytes <= 0 || sizing->limit_bytes <= 0) {
        return;
    }
    sizing->room_bytes = room_for(inquiry->snapshot, inquiry->snapshot->children);
    sizing->children_that_fit = sizing->room_bytes / sizing->child_bytes;
    sizing->workers_that_fit = workers_that_fit(sizing, sizing->child_bytes);
    if (sizing->top_route_id) {
        /* Even an idle child has pages of its own. */
        sizing->workers_that_fit_after_fix = workers_that_fit(
            sizing, mt_max(mt_subtract(sizing->child_bytes, sizing->saving_bytes), MT_MIB));
    }
    if (sizing->max_request_workers > sizing->workers_that_fit) {
        report(inquiry, sizing, largest_bytes);
    }
}

static void size_backend(const mt_inquiry *inquiry, mt_backend *backend)
{
    mt_backend_sizing *sizing = &backend->sizing;
    sizing->worker_bytes = mt_max(sizing->worker_bytes, most_of(backend->workers, own_bytes));
    if (sizing->worker_bytes <= 0 || inquiry->snapshot->sizing.limit_bytes <= 0) {
        return;
    }
    sizing->room_bytes = room_for(inquiry->snapshot, backend->workers);
    sizing->workers_that_fit = sizing->room_bytes / sizing->worker_bytes;
    int64_t configured = mt_max(sizing->max_workers, mt_length(backend->workers));
    if (!sizing->setting || configured <= sizing->workers_that_fit) {
        return;
    }
    mt_finding *finding = mt_add_finding(
        inquiry, "sizing",
        MT_SAY("Set %s of %s to %" APR_INT64_T_FMT " or less. One worker has needed %s.",
               sizing->setting, backend->name, mt_max(sizing->workers_that_fit, 1),
               MT_SIZE(sizing->worker_bytes)));
    finding->evidence = MT_SAY("It can run %s. %s", MT_SOME(configured, "worker", "workers"),
                               room_evidence(inquiry, sizing->room_bytes));
    finding->advice = "Or fix the route that takes the most, or add memory.";
}

void mt_find_overcommitment(const mt_inquiry *inquiry)
{
    size_httpd(inquiry);
    MT_EACH (mt_backend, backend, inquiry->snapshot->backends) {
        size_backend(inquiry, backend);
    }
}
