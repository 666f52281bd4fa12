/* Which requests are profiled, and how their samples reach the shared table. */
#ifndef MEMTRACK_HTTPD_FEATURES_PROFILING_H
#define MEMTRACK_HTTPD_FEATURES_PROFILING_H

#include "account/follow.h"
#include "httpd/request.h"
#include "store/profile_table.h"

/* In a child, before its probes start. */
void mt_profiling_start(void);

/* Hooks for when a request has its virtual host's settings, and those of its own sections. */
void mt_profiling_register(void);

/* For mt_account_events. */
void mt_profiling_label(const mt_account *account, const char *tag, mt_origin *origin);

typedef struct {
    mt_profile_writer to;
    const mt_route_key *key;
    uint32_t route;
} mt_profile_publisher;

/* If the profile wants a finished request's samples, has `outcome` store them under `key`. The
 * publisher must last as long as the outcome. */
void mt_profiling_end(const mt_request *request, const mt_route_key *key,
                      mt_profile_publisher *publisher, mt_outcome *outcome);

#endif
