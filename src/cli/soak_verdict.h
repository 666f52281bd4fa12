/* From the snapshots taken during a soak to "leak" or "plateau". */
#ifndef MEMTRACK_CLI_SOAK_VERDICT_H
#define MEMTRACK_CLI_SOAK_VERDICT_H

#include "cli/terminal/plot.h"

typedef struct {
    int64_t requests; /* sent before it was taken */
    mt_snapshot snapshot;
} mt_soak_reading;

typedef enum { MT_SOAK_PLATEAU, MT_SOAK_LEAK, MT_SOAK_UNKNOWN } mt_soak_verdict;

typedef struct {
    mt_soak_verdict verdict;
    const char *summary;
    const mt_route *route;
    int64_t growth_bytes_per_request; /* absent unless it is a leak */
    mt_list *kept, *size;             /* mt_point: the route's kept bytes, and mt_soak_size */
} mt_soak_result;

/* Of httpd's children and the backends' workers together. */
int64_t mt_soak_size(const mt_snapshot *snapshot);

/* `readings` (mt_soak_reading) starts with one from before the first request. The route is the one
 * that counted the requests; `name` narrows the choice, or is NULL. It exits if that is unclear.
 * `grew_too_much` says that the soak was stopped for that. */
mt_soak_result mt_soak_judge(apr_pool_t *pool, const mt_list *readings, const char *name,
                             bool grew_too_much);

#endif
