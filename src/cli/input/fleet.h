/* The snapshots of many hosts, and their routes as one table. */
#ifndef MEMTRACK_CLI_INPUT_FLEET_H
#define MEMTRACK_CLI_INPUT_FLEET_H

#include "cli/input/redis.h"

typedef struct {
    const char *name;
    const char *problem; /* why it could not be read; its snapshot is then empty */
    int64_t age_seconds;
    bool is_stale;
    mt_snapshot snapshot;
} mt_host;

typedef struct {
    apr_pool_t *pool;
    const mt_source_options *options;
    bool all_time;
    const char *only;            /* a pattern for the names of the hosts to read; NULL for all */
    int64_t stale_after_seconds; /* 0 for the default */
    mt_list *hosts;              /* mt_host, by name; NULL at first */
} mt_fleet;

/* Reads the sources (const char *), several at a time, and `redis` unless it is NULL. Of two
 * snapshots with one name the fresher counts. A bad file or an unusable Redis ends the program. */
void mt_fleet_gather(mt_fleet *fleet, const apr_array_header_t *sources, const mt_redis *redis);

/* A row for each key that any host has. With `any_vhost`, the virtual host is no part of it. */
mt_list *mt_fleet_merge(const mt_fleet *fleet, bool any_vhost);

#endif
