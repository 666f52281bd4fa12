/* Culprits are not stored but computed: a score table's stacks, summed by the line that each
 * blames. A stack counts once the collector has symbolized its C frames. */
#ifndef MEMTRACK_STORE_CULPRITS_H
#define MEMTRACK_STORE_CULPRITS_H

#include "store/segment.h"

/* The culprits of the score table at that index, largest first; or NULL. A leak's have no bytes. */
mt_list *mt_culprits_of_score_table(const mt_segment *segment, int place, apr_pool_t *pool);

/* Sets all but bytes and percent. False if the stack is empty, or still being symbolized. */
bool mt_culprit_of_stack(const mt_segment *segment, mt_stored_id stack, mt_culprit *culprit,
                         apr_pool_t *pool);

/* Gives each concluded route its culprits. If requests have died at their memory limit, a peak's
 * culprits are shown only if they come from such a death since `oldest`. */
void mt_culprits_read(const mt_segment *segment, mt_list *routes, apr_time_t oldest,
                      apr_pool_t *pool);

#endif
