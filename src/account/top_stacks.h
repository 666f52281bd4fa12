/* The few stacks that hold the most, on their way out of the worker as one batch of samples. */
#ifndef MEMTRACK_ACCOUNT_TOP_STACKS_H
#define MEMTRACK_ACCOUNT_TOP_STACKS_H

#include "account/aggregates.h"

typedef struct {
    mt_sample_kind kind; /* MT_KEPT or MT_AT_PEAK */
    mt_batch batch;
    int count;
    struct {
        uint32_t stack;
        int64_t bytes;
    } stacks[MT_STACKS_PER_BATCH];
} mt_top_stacks;

/* Lists the stacks of these aggregates by what they keep, or held at the peak, as its kind says.
 * With the lock of mt_the_ledger. */
void mt_top_stacks_fill(mt_top_stacks *top, const mt_aggregate *aggregates);

/* Hands each to mt_events.sampled. Between mt_enter and mt_leave, without that lock. */
void mt_top_stacks_send(const mt_top_stacks *top, uint64_t route);

#endif
