/* The culprits of rows that are summed: over hosts, or over the routes of a group. */
#ifndef MEMTRACK_MODEL_ROUTE_CULPRITS_H
#define MEMTRACK_MODEL_ROUTE_CULPRITS_H

#include "model/snapshot.h"

/* Adds `culprits` to those of `route`, whose kept bytes must be the sum already. What one line
 * keeps adds up, and of its peaks the highest stays. It keeps their pointers. */
void mt_route_merge_culprits(mt_route *route, apr_pool_t *pool, const mt_list *culprits);

#endif
