/* The snapshots of many hosts, handed over one at a time so that no more than a few are in memory.
 */
#ifndef MEMTRACK_CLI_INPUT_FLEET_H
#define MEMTRACK_CLI_INPUT_FLEET_H

#include "cli/input/redis.h"

typedef struct {
    const char *name;
    const char *problem; /* why it could not be read; its snapshot is then empty */
    int64_t age_seconds;
    bool is_stale;
} mt_host;

/* The host's texts last. The snapshot, and `scratch`, last only for the call. Calls may come from
 * any thread, but never two at once. */
typedef void mt_host_taker(void *context, const mt_host *host, const mt_snapshot *snapshot,
                           apr_pool_t *scratch);

typedef struct {
    apr_pool_t *pool;
    const mt_source_options *options;
    bool all_time;
    const char *only;            /* a pattern for the names of the hosts to read; NULL for all */
    int64_t stale_after_seconds; /* 0 for the default */
    mt_host_taker *take;
    void *context;
} mt_fleet;

/* Takes the sources (const char *) in the order of their names, and then the hosts in `redis`
 * unless it is NULL. Of two with one name, the first that can be read counts. A bad file or an
 * unusable Redis ends the program. */
void mt_fleet_gather(const mt_fleet *fleet, const apr_array_header_t *sources,
                     const mt_redis *redis);

#endif
