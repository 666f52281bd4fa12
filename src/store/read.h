/* Copies the segment into a snapshot. */
#ifndef MEMTRACK_STORE_READ_H
#define MEMTRACK_STORE_READ_H

#include "store/segment.h"

/* Clears the snapshot and fills in what the segment holds, with every route concluded. What
 * routes keep is absent unless `probes` says that it is measured. */
void mt_segment_read(const mt_segment *segment, mt_extent_of_time extent, const mt_probes *probes,
                     apr_time_t now, mt_snapshot *snapshot, apr_pool_t *pool);

/* The same in less memory: routes in no trouble come without history, gauges and worst requests. */
void mt_segment_skim(const mt_segment *segment, mt_extent_of_time extent, const mt_probes *probes,
                     apr_time_t now, mt_snapshot *snapshot, apr_pool_t *pool);

#endif
