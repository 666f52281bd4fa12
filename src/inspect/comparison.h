/* Compares a heap's holders with those of the earlier inspections, in a worker's copy. */
#ifndef MEMTRACK_INSPECT_COMPARISON_H
#define MEMTRACK_INSPECT_COMPARISON_H

#include "inspect/answer.h"
#include "inspect/holders.h"

/* A holder, or what one route keeps in no object. */
typedef struct {
    const mt_found_holder *found;
    mt_holder_history history; /* with this inspection */
    mt_trend_verdict verdict;
    uint16_t own_route;                         /* not 0 for what lies in no object */
    bool was_replaced;                          /* its storage, since the last inspection */
    const mt_ledger_entry *stores[MT_STORAGES]; /* the calls that replaced it, or NULL */
    /* The routes that add to it, with their shares of it in place of bytes, largest first. */
    mt_vote writers[MT_ROUTES_PER_HOLDER];
    int64_t running_bytes; /* of the samples under it, those whose requests have not ended */
    int64_t kept_bytes;    /* those of requests that have ended since the last inspection */
    float writers_share;   /* the sum of those routes' shares, from 0 to 1 */
} mt_compared_holder;

typedef struct {
    const mt_graph *graph;
    mt_heap_history *history;
    mt_vector holders;       /* mt_compared_holder */
    uint32_t *sample_holder; /* for each place in the ledger: 1 + a place among them, or 0 */
} mt_comparison;

/* Fills `history`, which is zeroed, from `earlier` and this heap. `requests` are the worker's. */
mt_comparison mt_compare(mt_graph *graph, const mt_heap_history *earlier, mt_heap_history *history,
                         int64_t requests, int64_t machine_bytes);

/* Whether those routes account for most of its growth. The rest is what other routes allocated. */
static inline bool mt_holder_is_explained(const mt_compared_holder *holder)
{
    return holder->writers_share >= 0.75f;
}

/* Since the last inspection. */
static inline int64_t mt_holder_gain(const mt_compared_holder *holder)
{
    return holder->history.bytes[0] - holder->history.bytes[1];
}

/* Loops `type *holder` over them. */
#define MT_EACH_COMPARED(type, holder, comparison)                                             \
    for (type *holder = (comparison)->holders.items;                                           \
         holder && holder < (type *)(comparison)->holders.items + (comparison)->holders.count; \
         (holder)++)

#endif
