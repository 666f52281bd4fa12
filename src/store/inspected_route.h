/* What inspections have found of one route, in httpd's children or in a backend. It starts zeroed.
 *
 * Where a route runs in an interpreter that can be inspected, the growth rule only raises the
 * suspicion. It cannot tell garbage or a cache from a leak, and does not see Ruby's small objects.
 */
#ifndef MEMTRACK_STORE_INSPECTED_ROUTE_H
#define MEMTRACK_STORE_INSPECTED_ROUTE_H

#include "base/inspection.h"
#include "growth/rule.h"
#include "store/shared.h"

typedef struct {
    mt_word is_inspectable; /* without this, the rule decides what is still open */
    mt_word trend;          /* an mt_route_trend */
    mt_word bytes_per_request;
    mt_word bears_out_rule; /* most of what it keeps is neither garbage nor in a level holder */
    mt_word has_holder;     /* with a name, that gains */
    mt_word cleared_bytes;  /* a worker that keeps more for it is no longer explained */
    mt_word garbage_bytes;  /* in the worker that was inspected */
    mt_word lent_percent;   /* of what the ledger says that it keeps */
    mt_word reloads;        /* the rule's count, at the last inspection that decided */
    mt_word since_reload;   /* an mt_reload_outcome, as of that */
    mt_word shown_at;       /* when it was first found to grow, since the reload before that */
    mt_word was_cleared;    /* since it last grew */
    mt_word is_inspected;   /* ever */
} mt_inspected_route;

/* Takes in an inspection's note, which may be hostile. `spare_bytes` is what its caches have still
 * to take. For the collector. */
void mt_inspected_route_add(mt_inspected_route *route, const mt_growth_state *rule,
                            const mt_route_note *note, int64_t spare_bytes, apr_time_t now);

/* The part of those bytes of heap that other routes keep, though this one allocated them. It is
 * negative for the route that keeps those of others. */
static inline int64_t mt_inspected_lent_bytes(const mt_inspected_route *route, int64_t bytes)
{
    return mt_max(bytes, 0) / 100 * mt_min(mt_max(MT_LOAD(route->lent_percent), -100), 100);
}

/* A worker now keeps that much for the route. Any process. */
static inline void mt_inspected_route_weigh(mt_inspected_route *route, bool is_inspectable,
                                            int64_t kept_bytes)
{
    if (MT_LOAD(route->is_inspectable) != is_inspectable) {
        MT_STORE(route->is_inspectable, is_inspectable);
        MT_STORE(route->has_holder,
                 MT_LOAD(route->trend) == MT_ROUTE_GROWING && MT_LOAD(route->has_holder));
    }
    if (MT_LOAD(route->trend) == MT_ROUTE_CLEAR &&
        kept_bytes - mt_inspected_lent_bytes(route, kept_bytes) > MT_LOAD(route->cleared_bytes)) {
        MT_STORE(route->trend, MT_ROUTE_UNDECIDED);
    }
}

static inline int64_t mt_inspected_garbage(const mt_inspected_route *route)
{
    return MT_LOAD(route->is_inspected) ? mt_shared_number(MT_LOAD(route->garbage_bytes))
                                        : MT_ABSENT;
}

/* The rule's answer, as inspections correct it. */
mt_growth_answer mt_inspected_answer(const mt_inspected_route *route, const mt_growth_state *rule);

#endif
