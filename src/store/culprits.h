/* Culprits are not stored. They are a query: a score table's stacks, summed by the line that each
 * blames. A stack counts once the collector has looked up its C frames. */
#ifndef MEMTRACK_STORE_CULPRITS_H
#define MEMTRACK_STORE_CULPRITS_H

#include "store/segment.h"

/* The culprits of the score table in that place, largest first, with no bytes for a leak; or NULL.
 */
mt_list *mt_culprits_of_score_table(const mt_segment *segment, int place, apr_pool_t *pool);

/* Sets all but the figures. False if the stack is empty, or its lines are still being looked up. */
bool mt_culprit_of_stack(const mt_segment *segment, mt_stored_id stack, mt_culprit *culprit,
                         apr_pool_t *pool);

/* Gives each concluded route its culprits. Where requests have died at their memory limit, those of
 * the peak are from one that died since `oldest`, or there are none. */
void mt_culprits_read(const mt_segment *segment, mt_list *routes, apr_time_t oldest,
                      apr_pool_t *pool);

#endif
