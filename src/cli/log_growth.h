/* From the kept_bytes in a route's log lines to the growth rule's answer, and since when it holds.
 */
#ifndef MEMTRACK_CLI_LOG_GROWTH_H
#define MEMTRACK_CLI_LOG_GROWTH_H

#include "growth/curve.h"
#include "model/snapshot.h"

/* What one route keeps in one child. It starts zeroed. Most keep nothing, and need no curve. */
typedef struct {
    int64_t empty_requests; /* while there is no curve */
    apr_time_t first_empty;
    mt_curve *curve;
} mt_logged_balance;

/* Returns how many bytes it took from `pool`. */
size_t mt_logged_balance_add(mt_logged_balance *balance, apr_pool_t *pool, const mt_record *record);

/* One route's gains from all children. It starts zeroed. */
typedef struct {
    mt_growth_state *state;
    apr_time_t since, until; /* of the rise that goes on to the end */
    double gain_bytes;       /* in that time */
} mt_logged_growth;

/* Adds a child's gains; older children first. Returns whether the route grows in this one. */
bool mt_logged_growth_add(mt_logged_growth *growth, apr_pool_t *pool,
                          const mt_logged_balance *balance);

/* Puts the answer into the route. */
void mt_logged_growth_conclude(const mt_logged_growth *growth, mt_route *route);

#endif
