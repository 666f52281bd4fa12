/* What several commands say about a route, in the same words. */
#ifndef MEMTRACK_CLI_EXPLAIN_H
#define MEMTRACK_CLI_EXPLAIN_H

#include "model/snapshot.h"

#define MT_UNSEEN_WORK "its work runs in another process, which has no agent"

/* Why it is not known whether the route grows, as the rest of a sentence. NULL if it is known. */
const char *mt_growth_doubt(apr_pool_t *pool, const mt_route *route);

/* The verdict for a table: "too early" instead of an "ok" that is not yet judged. */
const char *mt_verdict_word(const mt_route *route);

#endif
