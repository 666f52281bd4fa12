/* How much CPU time a worker may spend on finding culprits. Each quota is a token bucket, which
 * fills at a fixed fraction of the worker's CPU time. For any thread, without a lock. */
#ifndef MEMTRACK_ACCOUNT_QUOTA_H
#define MEMTRACK_ACCOUNT_QUOTA_H

#include "base/orders.h"

/* They are separate so that a run of new spikes delays neither a leak nor a known spike. */
typedef enum { MT_FOR_LEAKS, MT_FOR_NEW_SPIKES, MT_FOR_KNOWN_SPIKES, MT_QUOTAS } mt_quota;

static inline mt_quota mt_spike_quota(const mt_orders *orders)
{
    return orders->spike_from_bytes ? MT_FOR_KNOWN_SPIKES : MT_FOR_NEW_SPIKES;
}

bool mt_quota_allows(mt_quota quota);

void mt_quota_spend(mt_quota quota, int64_t micros);

/* In a forked process, whose CPU clock starts anew. */
void mt_quota_restart(void);

#endif
