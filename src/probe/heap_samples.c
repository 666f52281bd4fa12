/* The blocks that a thread's countdown picks, of malloc or of an interpreter's own allocator. */
#include "probe/heap.h"

#include "account/apply_policy.h"
#include "account/sampling.h"

const mt_heap_observer *mt_the_observer;

/* The countdown runs at the finer of the ledger's interval and the profile's, and each of the two
 * thins what it picks to its own. */
MT_WARM int64_t mt_heap_sample(void *block, int64_t size)
{
    mt_capture *capture = mt_thread_capture();
    int64_t interval = mt_ledger_interval(), drawn_at = mt_thread.interval;
    mt_restart_countdown(capture ? mt_min(interval, capture->interval) : interval);
    if (!drawn_at) {
        /* A new thread's countdown is 0, which would always pick its first block. */
        return (mt_thread.countdown -= size) < 0 ? mt_heap_sample(block, size) : 0;
    }
    int64_t weight = mt_sampling_weight(size, drawn_at);
    int64_t kept =
        drawn_at < interval ? mt_sampling_thin(&mt_thread.random, size, weight, interval) : weight;
    if (mt_enter_ledger()) {
        mt_ledger_remove(&mt_the_ledger, (uintptr_t)block, NULL); /* if its last free went unseen */
        if (kept) {
            mt_ledger_add(&mt_the_ledger, mt_current_owner(), MT_KEPT_HEAP, (uintptr_t)block, kept);
        }
        mt_leave_ledger();
    }
    if (kept && MT_UNLIKELY(MT_LOAD(mt_the_ledger.observed_interval))) {
        mt_the_observer->sampled(block, size, kept);
    }
    if (capture) {
        mt_capture_heap(capture, block, size, weight);
    }
    if (mt_thread.account && mt_thread.account->orders.leak_interval) {
        mt_policy_on_block(mt_thread.account, block, size);
    }
    return kept;
}

MT_WARM bool mt_heap_forget(void *block)
{
    if (!mt_ledger_holds(&mt_the_ledger, (uintptr_t)block) || !mt_enter_ledger()) {
        return false;
    }
    const mt_heap_observer *observer = mt_the_observer;
    int64_t watched =
        mt_ledger_remove(&mt_the_ledger, (uintptr_t)block, observer ? observer->watched : NULL);
    mt_leave_ledger();
    if (observer && watched) {
        observer->replaced(block);
    }
    return true;
}
