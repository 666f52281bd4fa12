/* A snapshot as the memtrack command fetches it and keeps it in Redis. It reads many times faster
 * than JSON, which lets a fleet merge in seconds.
 *
 *     memtrack-compact 1 ROWS
 *     the snapshot as JSON, without routes, histories, worst requests and traces
 *     the names of a route's members, parted by tabs
 *     a line for each route
 *
 * An empty cell is a figure that was not measured. A flag is 0 or 1, `peaks` is pairs of numbers
 * parted by spaces, and any other list is JSON. A reader ignores columns that it does not know.
 * Means are whole numbers, as every release reads them; their fractions come from the sums. */
#ifndef MEMTRACK_FORMAT_COMPACT_H
#define MEMTRACK_FORMAT_COMPACT_H

#include "format/output.h"
#include "model/snapshot.h"

#define MT_COMPACT_MAGIC "memtrack-compact "
enum { MT_COMPACT_FORMAT = 1 };

void mt_compact_write(const mt_output *out, const mt_snapshot *snapshot);

/* `text` starts with MT_COMPACT_MAGIC and ends with a NUL. Returns NULL, or what is wrong. */
const char *mt_compact_read(apr_pool_t *pool, const char *text, mt_snapshot *snapshot);

#endif
