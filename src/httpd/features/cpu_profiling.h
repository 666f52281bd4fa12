/* Which requests have their CPU time sampled, and how that reaches the shared table. */
#ifndef MEMTRACK_HTTPD_FEATURES_CPU_PROFILING_H
#define MEMTRACK_HTTPD_FEATURES_CPU_PROFILING_H

#include "httpd/request.h"

/* When a request has its virtual host's settings, and again with those of its own sections. */
void mt_cpu_profiling_follow(mt_request *request, const request_rec *r);

/* For a finished request whose account has a cpu_reason. With a NULL key its samples are dropped.
 */
void mt_cpu_profiling_end(mt_request *request, const mt_route_key *key);

#endif
