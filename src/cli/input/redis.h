/* A fleet's snapshots in Redis or a Redis Cluster: a hash for each host, which expires unless it is
 * pushed again. */
#ifndef MEMTRACK_CLI_INPUT_REDIS_H
#define MEMTRACK_CLI_INPUT_REDIS_H

#include "cli/input/redis_address.h"
#include "cli/input/source.h"
#include "model/snapshot.h"

typedef struct {
    const char *host;
    mt_source_content snapshot; /* as ?compact */
    int64_t interval_seconds;   /* between its pushes */
    int64_t expiry_seconds;
    int64_t age_seconds; /* by Redis's own clock, so that the hosts' clocks do not matter */
} mt_redis_entry;

/* Each makes a connection of its own, and returns NULL or a message that names the server. */
const char *mt_redis_store(apr_pool_t *pool, const mt_redis *redis, const mt_redis_entry *entry);

/* Calls `take` for each host. The entry's snapshot lasts only for that call. */
typedef void mt_redis_taker(void *context, const mt_redis_entry *entry);
const char *mt_redis_load(apr_pool_t *pool, const mt_redis *redis, mt_redis_taker *take,
                          void *context);

#endif
