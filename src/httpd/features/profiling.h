/* Which requests are profiled, and how their samples reach the shared table. */
#ifndef MEMTRACK_HTTPD_FEATURES_PROFILING_H
#define MEMTRACK_HTTPD_FEATURES_PROFILING_H

#include "httpd/request.h"

/* In a child, before its probes start. */
void mt_profiling_start(void);

/* Hooks for when a request has its virtual host's settings, and those of its own sections. */
void mt_profiling_register(void);

/* Stores a finished request's samples under `key`, or drops them if it is NULL. Between mt_enter
 * and mt_leave. */
void mt_profiling_end(mt_request *request, const mt_route_key *key);

#endif
