/* The figures that `memtrack check` compares: a server's present ones, or a saved baseline's. */
#ifndef MEMTRACK_CLI_BUDGET_H
#define MEMTRACK_CLI_BUDGET_H

#include <apr_hash.h>

#include "format/output.h"
#include "model/snapshot.h"

/* Whose heap a request's peak is in, which tells how far the peak varies by chance. */
typedef enum { MT_EXACT_HEAP, MT_PYTHON_HEAP, MT_RUBY_HEAP } mt_heap_kind;

typedef struct {
    /* "GET /a", after the virtual host's name if the budget is by virtual host. Handlers and ports
     * are left out, since they differ between the machines that run one test suite. */
    const char *name;
    int64_t requests;
    int64_t peak_bytes;               /* the highest, a reported one and a program's included */
    int64_t growth_bytes_per_request; /* 0 unless the route is growing */
    const char *growth_doubt;         /* why its growth cannot be judged, or NULL */
    int64_t objects, allocated_bytes; /* the medians of its requests, after warm-up */
    int64_t left_bytes;               /* and that of what they leave reachable */

    /* Not in a baseline. */
    int64_t most_objects; /* of any request, warm-up included */
    int64_t left_interval_bytes;
    const char *left_in; /* a holder, or NULL */
    bool has_agent;
    mt_heap_kind heap;
    bool is_external;
    bool is_peak_unseen; /* it is external, and the application reports none */
    int64_t exhausted;
    const mt_culprit *peak_culprit, *growth_culprit;
} mt_route_budget;

typedef struct {
    int64_t boot_bytes;
    int64_t worker_boot_bytes; /* of the largest worker of a backend */
    const char *worker_growth; /* a sentence on a worker that grows by no route, or NULL */
    bool by_vhost;
    mt_list *routes;   /* mt_route_budget, by name */
    apr_hash_t *named; /* the same, to look up */
} mt_budget;

/* It has the routes that were requested. */
mt_budget mt_budget_measure(apr_pool_t *pool, const mt_snapshot *snapshot, bool by_vhost);

/* Exits unless the file is a baseline. A figure that the file lacks is absent. */
mt_budget mt_budget_load(apr_pool_t *pool, const char *path);

/* NULL if it has no route of that name. */
const mt_route_budget *mt_budget_find(const mt_budget *budget, const char *name);

/* Whether it is "(not found)" or its like, which no test suite has to request. */
bool mt_is_catch_all(const mt_route_budget *route);

/* Leaves those out. */
void mt_budget_save(apr_pool_t *pool, const mt_budget *budget, const char *path);

#endif
