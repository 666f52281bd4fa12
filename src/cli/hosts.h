/* What `memtrack routes` says about each host of a fleet, beside the merged routes. */
#ifndef MEMTRACK_CLI_HOSTS_H
#define MEMTRACK_CLI_HOSTS_H

#include "cli/input/fleet.h"
#include "cli/terminal/listing.h"

/* What is kept of a host, once its routes are merged. */
typedef struct {
    mt_host about;
    mt_snapshot snapshot; /* from mt_outline_of */
    int more_routes, route_count;
    const char *top_route;
} mt_host_outline;

/* The parts of a snapshot that are shown for its host, with `routes` for its own table. */
mt_snapshot mt_outline_of(const mt_snapshot *snapshot, mt_list *routes);

json_t *mt_host_as_json(apr_pool_t *pool, const mt_host_outline *one);

/* `hosts` is a list of mt_host_outline. The tables of hosts and of their backends. */
void mt_write_hosts(const mt_listing *listing, const mt_list *hosts);

/* "3 hosts merged, 1 of them stale". Names each host that failed, and exits if all did. */
const char *mt_fleet_title(apr_pool_t *pool, const mt_list *hosts);

#endif
