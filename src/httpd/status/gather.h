/* Takes the snapshot: the segment, plus what only httpd and the kernel know. */
#ifndef MEMTRACK_HTTPD_STATUS_GATHER_H
#define MEMTRACK_HTTPD_STATUS_GATHER_H

#include "store/tally.h"

/* In a child that has started. The snapshot is concluded, and has every route. */
void mt_gather(mt_snapshot *snapshot, mt_extent_of_time extent, apr_pool_t *pool);

#endif
