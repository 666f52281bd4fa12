/* Reads inspections and holders from the segment. */
#ifndef MEMTRACK_STORE_HOLDERS_H
#define MEMTRACK_STORE_HOLDERS_H

#include "store/segment.h"

/* For a snapshot that has its routes, children and backends: adds its inspections, and the notices
 * on those that have failed or wait. Gives each route its holders, and their lines as culprits. */
void mt_holders_read(const mt_segment *segment, apr_time_t now, mt_snapshot *snapshot,
                     apr_pool_t *pool);

/* The line that stores into the holder and the one that allocates its contents, where known; or
 * NULL. */
mt_list *mt_holder_culprits(const mt_segment *segment, const mt_stored_holder *stored,
                            apr_pool_t *pool);

/* A backend's name, or "httpd". NULL unless that pool's workers can be inspected. */
const char *mt_inspectable_name(const mt_segment *segment, int pool, apr_pool_t *texts);

#endif
