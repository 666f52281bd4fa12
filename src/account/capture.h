/* Takes a stack for some of a request's allocations. The samples wait in its account until it ends,
 * since only then are its route and its peak known. apply_policy.h decides when to, and what for.
 */
#ifndef MEMTRACK_ACCOUNT_CAPTURE_H
#define MEMTRACK_ACCOUNT_CAPTURE_H

#include "account/aggregates.h"

typedef struct {
    /* Called between mt_enter and mt_leave, with no lock held. */
    void (*take_stack)(mt_stack *stack);
    /* Or NULL. Called when this thread's request begins to have its transient memory sampled, which
     * can be inside any wrapper. */
    void (*began)(void);
    /* Optional. Between scripts: the bytes that the interpreter has cached, which the next script
     * can use without calling a wrapped allocator. */
    int64_t (*cached_bytes)(void);
    /* Those of probe/cpu.h. */
    bool (*begin_cpu)(void);
    void (*end_cpu)(mt_account *account);
} mt_capture_hooks;

/* Once in each worker. It touches no memory to speak of until a request is captured. */
void mt_captures_start(const mt_capture_hooks *given);

int64_t mt_capture_cached_bytes(void);

/* Starts a capture, or changes its sampling interval and the limit to which that may widen, both in
 * bytes. On the request's thread. */
void mt_capture_tune(mt_capture *capture, int64_t interval, int64_t widest, bool takes_transient);

/* Starts or stops sampling a request's CPU time. Between mt_enter and mt_leave. */
void mt_capture_time(mt_account *account, bool is_on);

/* The probes' side, on the thread that is bound to a request that is being captured. They charge
 * the account first, since that can start the capture. */

/* A heap block that the thread's countdown has picked, to stand for `weight` bytes. */
void mt_capture_heap(mt_capture *capture, const void *block, int64_t size, int64_t weight);

/* A heap block that may be a growing block. Of those that a request still holds, the first is
 * noted. */
void mt_capture_large(mt_capture *capture, const void *block, int64_t size);

/* For memory other than heap: takes `size` off the countdown, and says whether to sample it. */
static inline bool mt_capture_picks(mt_capture *capture, int64_t size)
{
    return capture->interval && (capture->countdown -= size) < 0;
}

/* Samples an allocation for which mt_capture_picks was true. It is held until mt_capture_free of
 * `address`, or until the request ends if that is 0. `tag` is a pool's tag, an object's class, or
 * NULL. Returns whether a sample was taken. */
bool mt_capture_pick(mt_capture *capture, mt_sample_kind kind, int64_t size, const char *tag,
                     uintptr_t address, bool is_lasting);

/* Whether an interpreter should offer the blocks of a heap that it empties after each request. */
static inline bool mt_capture_sees_scripts(const mt_capture *capture)
{
    return capture && capture->takes_transient;
}

/* For any block that might have been picked, on any thread. */
static inline void mt_capture_free(uintptr_t address)
{
    if (MT_UNLIKELY(mt_ledger_may_hold(&mt_the_ledger, address)) &&
        mt_ledger_holds(&mt_the_ledger, address) && mt_enter_ledger()) {
        mt_ledger_remove(&mt_the_ledger, address, NULL);
        mt_leave_ledger();
    }
}

/* Always samples the allocation, with weight = size. It is held until the request ends. */
void mt_capture_whole(mt_capture *capture, mt_sample_kind kind, int64_t size);

/* A program that has just ended. It counts for the peak, and is not held beyond. */
void mt_capture_program(mt_capture *capture, int64_t size);

/* Call for every mapping; it does its own sampling. */
void mt_capture_mapping(mt_capture *capture, uintptr_t start, int64_t size);

#endif
