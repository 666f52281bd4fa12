/* The CPU profile. It shares its stacks, routes and sites with the allocation profile. */
#ifndef MEMTRACK_STORE_CPU_TIMES_H
#define MEMTRACK_STORE_CPU_TIMES_H

#include "base/cpu_time.h"
#include "store/segment.h"

/* A request's time at a stack that is stored already. It is small, so it can wait for its route. */
typedef struct {
    uint16_t epoch;
    mt_origin origin;
    int64_t micros;
} mt_cpu_share;

mt_cpu_share mt_cpu_share_of(const mt_segment *segment, const mt_cpu_time *time);

/* Whether a request of that route, sampled for that reason, belongs in the profile. */
bool mt_cpu_is_wanted(const mt_segment *segment, mt_cpu_reason reason, const mt_route_key *key);

/* It is lost if the profile has been reset since it was made. */
void mt_cpu_share_add(const mt_segment *segment, const mt_cpu_share *share, const mt_route_key *key,
                      apr_time_t now);

#endif
