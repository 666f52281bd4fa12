/* Asks the kernel what limits the memory of httpd and of each backend. */
#ifndef MEMTRACK_HTTPD_STATUS_LIMITS_H
#define MEMTRACK_HTTPD_STATUS_LIMITS_H

#include "model/snapshot.h"

/* Fills in `sizing.limits`, once the snapshot has its backends in their final order. */
void mt_gather_limits(mt_snapshot *snapshot, apr_pool_t *pool);

#endif
