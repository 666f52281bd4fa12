/* What inspections have found of one route, in httpd's children or in a backend. It starts zeroed.
 *
 * Where a route runs in an interpreter that can be inspected, the growth rule can only make it
 * suspected, and inspections decide. The rule cannot tell garbage or a cache from a leak, and does
 * not see Ruby's small objects. */
#ifndef MEMTRACK_STORE_INSPECTED_ROUTE_H
#define MEMTRACK_STORE_INSPECTED_ROUTE_H

#include "base/inspection.h"
#include "growth/rule.h"
#include "store/shared.h"

typedef struct {
    mt_word is_inspectable; /* if not, the rule decides whatever inspections have not */
    mt_word trend;          /* an mt_route_trend */
    mt_word bytes_per_request;
    mt_word bears_out_rule;     /* most of what it keeps is neither garbage nor in a level holder */
    mt_word has_holder;         /* a named holder of it is rising or growing */
    mt_word cleared_bytes;      /* a clear route becomes undecided once a worker keeps more */
    mt_word garbage_bytes;      /* in the worker that was inspected */
    mt_word high_garbage_bytes; /* the most that recent inspections found */
    mt_word lent_percent;       /* see mt_inspected_lent_bytes */
    mt_word reloads;            /* the rule's reload count at the last deciding inspection */
    mt_word since_reload;       /* an mt_reload_outcome, as of that inspection */
    mt_word shown_at;           /* when the present code was first seen to grow */
    mt_word was_cleared;        /* an inspection has cleared it since it last grew */
    mt_word is_inspected;       /* ever */
} mt_inspected_route;

/* Applies an inspection's result, which is untrusted. `spare_bytes` is how much more the route's
 * caches can hold before they are full. For the collector. */
void mt_inspected_route_add(mt_inspected_route *route, const mt_growth_state *rule,
                            const mt_route_note *note, int64_t spare_bytes, apr_time_t now);

/* How much of `bytes` this route allocated but other routes now keep, having reused the blocks from
 * an interpreter's free list. Negative for the route that reused them. */
static inline int64_t mt_inspected_lent_bytes(const mt_inspected_route *route, int64_t bytes)
{
    return mt_max(bytes, 0) / 100 * mt_min(mt_max(MT_LOAD(route->lent_percent), -100), 100);
}

/* Records that a worker now keeps `kept_bytes` for the route. For any process. */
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

/* Whether the rule only suspects the route, and its latest inspection found nothing to bear that
 * out. Most routes of a young application are so, and they are not worth any stacks. */
bool mt_inspected_doubts_rule(const mt_inspected_route *route, const mt_growth_state *rule);

/* The rule's answer, as inspections correct it. */
mt_growth_answer mt_inspected_answer(const mt_inspected_route *route, const mt_growth_state *rule);

#endif
