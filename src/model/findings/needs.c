#include "model/findings/needs.h"

#include <math.h>
#include <string.h>

#include "model/route.h"
#include "model/workers.h"

static int64_t most_of(const mt_list *workers, int64_t (*bytes)(const mt_child *))
{
    int64_t most = MT_ABSENT;
    MT_EACH (const mt_child, worker, workers) {
        most = mt_max(most, bytes(worker));
    }
    return most;
}

static int64_t product(int64_t a, int64_t b)
{
    return llround(fmin((double)a * (double)b, 1e18));
}

/* What a worker holds beside its spikes. The largest may have held several of those already, so the
 * rest is not taken from it alone. */
static int64_t rest_bytes(const mt_list *workers, int64_t largest_bytes, int64_t spike_bytes)
{
    return mt_max(mt_min(largest_bytes - spike_bytes, most_of(workers, mt_worker_held_bytes)), 0);
}

static int64_t bytes_to_plan_for(const mt_list *workers, int64_t largest_bytes, int64_t spike_bytes,
                                 int64_t at_once)
{
    if (spike_bytes <= 0) {
        return largest_bytes;
    }
    return mt_max(largest_bytes, mt_add(rest_bytes(workers, largest_bytes, spike_bytes),
                                        product(at_once, spike_bytes)));
}

int64_t mt_spikes_per_child(const mt_sizing *sizing)
{
    return mt_max(mt_min(sizing->concurrency, sizing->threads_per_child), 1);
}

/* A spike that is still running is not among those remembered. */
static void add_running_spikes(const mt_inquiry *inquiry, mt_sizing *sizing)
{
    MT_EACH (const mt_child, child, inquiry->snapshot->children) {
        int64_t bytes = mt_running_spike_bytes(child);
        if (bytes > mt_max(sizing->spike_bytes, MT_MIB)) {
            const mt_running *request = mt_list_item(child->running, 0);
            char route[MT_ROUTE_SIZE];
            mt_running_route(request, route);
            sizing->spike_bytes = bytes;
            sizing->spiker = (mt_cause){NULL, MT_SAY("%s %s", request->method, route), bytes};
        }
    }
}

/* For a child that has grown since it was last measured after a request. */
static mt_cause top_suspect(const mt_inquiry *inquiry)
{
    const mt_route *top = mt_length(inquiry->suspects) ? mt_list_item(inquiry->suspects, 0) : NULL;
    if (!top || top->external_requests || top->backend || top->verdict == MT_SPIKE) {
        return (mt_cause){0};
    }
    /* No fix makes a child smaller than it was born. */
    int64_t held = most_of(inquiry->snapshot->children, mt_worker_held_bytes);
    return (mt_cause){top->id, mt_route_title(inquiry->pool, top),
                      mt_min(top->kept_child_max_bytes, held)};
}

/* NULL unless exactly one route has that title. */
static const char *id_by_title(const mt_inquiry *inquiry, const char *title)
{
    const char *id = NULL;
    const char *name = strchr(title, ' ');
    MT_EACH (const mt_route, route, name ? inquiry->snapshot->routes : NULL) {
        if (!strcmp(route->route, name + 1) &&
            !strcmp(mt_route_title(inquiry->pool, route), title)) {
            if (id) {
                return NULL;
            }
            id = route->id;
        }
    }
    return id;
}

static void blame(const mt_inquiry *inquiry, mt_sizing *sizing)
{
    enum { CAUSE_PARTS = 4 }; /* a route is named for one part in this many of a child, or more */
    mt_cause cause = sizing->keeper, suspect = top_suspect(inquiry), spiker = sizing->spiker;
    cause = suspect.bytes > cause.bytes ? suspect : cause;
    spiker.bytes = product(mt_spikes_per_child(sizing), spiker.bytes);
    cause = spiker.bytes > cause.bytes ? spiker : cause;
    if (cause.title && cause.bytes >= sizing->child_bytes / CAUSE_PARTS) {
        sizing->top_route = cause.title;
        sizing->top_route_id = cause.route_id ? cause.route_id : id_by_title(inquiry, cause.title);
        sizing->saving_bytes = mt_min(cause.bytes, sizing->child_bytes);
    }
}

static bool has_child_worked(const mt_snapshot *snapshot)
{
    bool has_worked = snapshot->sizing.largest_bytes > 0 || snapshot->sizing.spike_bytes > 0 ||
                      snapshot->server.requests > 0;
    MT_EACH (const mt_child, child, snapshot->children) {
        has_worked |= child->requests > 0;
    }
    return has_worked;
}

void mt_size_child(const mt_inquiry *inquiry)
{
    mt_sizing *sizing = &inquiry->snapshot->sizing;
    const mt_list *children = inquiry->snapshot->children;
    add_running_spikes(inquiry, sizing);
    int64_t largest = mt_max(sizing->largest_bytes, most_of(children, mt_worker_own_bytes));
    if (largest > 0 && has_child_worked(inquiry->snapshot)) {
        sizing->largest_bytes = largest;
        sizing->child_bytes =
            bytes_to_plan_for(children, largest, sizing->spike_bytes, mt_spikes_per_child(sizing));
        blame(inquiry, sizing);
    }
}

void mt_size_worker(mt_backend *backend)
{
    mt_backend_sizing *sizing = &backend->sizing;
    int64_t running = most_of(backend->workers, mt_running_spike_bytes);
    int64_t largest = mt_max(sizing->largest_bytes, most_of(backend->workers, mt_worker_own_bytes));
    sizing->largest_bytes = largest;
    sizing->spike_bytes = mt_max(sizing->spike_bytes, running > 0 ? running : MT_ABSENT);
    if (largest > 0 && (sizing->has_worked || running > 0)) {
        sizing->worker_bytes = bytes_to_plan_for(backend->workers, largest, sizing->spike_bytes,
                                                 mt_max(sizing->concurrency, 1));
    }
}
