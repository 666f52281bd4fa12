/* Reads a ?json answer back. It builds no tree, which would take eight times the text's memory and
 * most of the time that a fleet needs to merge. */
#ifndef MEMTRACK_FORMAT_SNAPSHOT_READ_H
#define MEMTRACK_FORMAT_SNAPSHOT_READ_H

#include "model/snapshot.h"

/* Returns NULL, or a message that names the member and its fault. */
const char *mt_json_read(apr_pool_t *pool, const char *bytes, size_t length, mt_snapshot *snapshot);

#endif
