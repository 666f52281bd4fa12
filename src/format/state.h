/* The state file: the latest runs of a server, newest first, as JSON. */
#ifndef MEMTRACK_FORMAT_STATE_H
#define MEMTRACK_FORMAT_STATE_H

#include "model/snapshot.h"

#define MT_STATE_NAME "state.json" /* by default */

enum { MT_STATE_FORMAT = 1, MT_STATE_RUNS = 8, MT_STATE_BYTES = 1 << 20 };

/* A text of at most MT_STATE_BYTES, with as many of `runs` (mt_run) as fit. */
const char *mt_state_write(apr_pool_t *pool, const mt_list *runs);

/* Trusts nothing. Returns NULL, or what is wrong with the file. An empty one has no runs. */
const char *mt_state_read(apr_pool_t *pool, const char *bytes, size_t length, mt_list **runs);

#endif
