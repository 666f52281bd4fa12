/* The allocation samples of one request. They wait here until it ends, since only then are its
 * route and its peak known.
 *
 * A sampled block goes into the same ledger as the routes' own, under an owner of its own. So
 * freeing costs nothing more for being profiled, and thinning keeps both unbiased. */
#ifndef MEMTRACK_ACCOUNT_CAPTURE_H
#define MEMTRACK_ACCOUNT_CAPTURE_H

#include "account/account.h"

typedef struct {
    /* Names the allocation under way. Called between mt_enter and mt_leave, with no lock held. */
    mt_origin (*locate)(const mt_capture *capture, mt_memory_kind kind, int64_t size,
                        const char *tag);
    mt_site_share *shares; /* MT_SITE_SHARES of them, shared with the other children */
} mt_capture_sink;

/* Once in each child. It touches no memory to speak of until a request is captured. */
void mt_captures_start(const mt_capture_sink *to);

/* Forgets every sample, as the ledger does at a restart. mt_captures_start follows. */
void mt_captures_restart(void);

/* On the request's thread. A capture that runs already goes on at the new interval. */
void mt_capture_begin(mt_capture *capture, int64_t interval, uint16_t epoch);

/* Hands each estimate to `publish`, which says whose site it is, and what it holds to this child's
 * kept_site of that site. With a NULL `publish` the samples are dropped. Between mt_enter and
 * mt_leave; takes the ledger's lock. */
void mt_capture_end(mt_capture *capture,
                    mt_site_id (*publish)(const mt_estimate *estimate, void *context),
                    void *context);

/* The probes' side, on the thread that is bound to a request that is being captured. */

/* A heap block that the thread's countdown has picked, to stand for `weight` bytes. */
void mt_capture_heap(mt_capture *capture, const void *block, int64_t size, int64_t weight);

/* Counts pool or bucket bytes down, and says whether these are to be sampled. */
static inline bool mt_capture_picks(mt_capture *capture, int64_t size)
{
    return capture->interval && (capture->countdown -= size) < 0;
}

/* Those bytes. `ledger_address` is that of a pool that outlives the request, or else 0. */
void mt_capture_pick(mt_capture *capture, mt_memory_kind kind, int64_t size, const char *tag,
                     uintptr_t ledger_address);

/* Every mapping. A script engine's are not retained: what it keeps is its cache. */
void mt_capture_mapping(mt_capture *capture, uintptr_t start, int64_t size);
void mt_capture_script_mapping(mt_capture *capture, int64_t size);

/* Every unmapping, by any thread, with the ledger's lock held. */
void mt_capture_unmapping(uintptr_t start, uintptr_t end);

#endif
