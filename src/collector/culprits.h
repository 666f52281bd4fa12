/* Turns the stacks that workers report into each route's culprits. */
#ifndef MEMTRACK_COLLECTOR_CULPRITS_H
#define MEMTRACK_COLLECTOR_CULPRITS_H

#include "base/orders.h"
#include "collector/duty.h"

/* In the parent, before the collector starts: the operator's paths, as for mt_blame, or NULL. */
void mt_culprits_set_own_paths(const apr_array_header_t *paths);

/* Evidence that has passed mt_evidence_is_sound, and whose route is an mt_row_number. It counts
 * once its C frames have been resolved. */
void mt_culprits_add(const mt_collector *collector, const mt_evidence *evidence);

extern const mt_duty mt_culprits_duty;

#endif
