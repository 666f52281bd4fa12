/* The order of holders, and their sums over rows and hosts. */
#ifndef MEMTRACK_MODEL_HOLDERS_H
#define MEMTRACK_MODEL_HOLDERS_H

#include "model/snapshot.h"

/* For qsort: those that grow, then those that rise, each fastest first; then the others by size. */
int mt_holder_compare(const void *one, const void *other);

/* The route's first holder if that is growing, rising or new; else NULL. */
const mt_holder *mt_growing_holder(const mt_route *route);

/* The route's largest holder with a limit, or NULL. */
const mt_holder *mt_route_cache(const mt_route *route);

/* Whether it is among the children, or the backends' workers. */
bool mt_has_worker(const mt_snapshot *snapshot, int64_t pid);

/* A holder's figures are those of one worker. So of two with one name, the worse stays. */
void mt_route_merge_holders(mt_route *route, apr_pool_t *pool, const mt_list *holders);

#endif
