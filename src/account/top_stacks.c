#include "account/top_stacks.h"

#include <unistd.h>

#include "account/calls.h"
#include "base/clock.h"

enum { SMALLEST_DIVISOR = 200 }; /* a stack under total / this is not sent */

static int64_t bytes_of(const mt_top_stacks *top, const mt_aggregate *aggregate)
{
    return top->kind == MT_KEPT ? mt_owner_bytes(&aggregate->persistent) : aggregate->at_peak_bytes;
}

static bool is_listed(const mt_top_stacks *top, uint32_t stack)
{
    for (int i = 0; i < top->count; i++) {
        if (top->stacks[i].stack == stack) {
            return true;
        }
    }
    return false;
}

static void offer(mt_top_stacks *top, uint32_t stack, int64_t bytes)
{
    int at = top->count;
    top->count += top->count < MT_STACKS_PER_BATCH;
    for (; at > 0 && top->stacks[at - 1].bytes < bytes; at--) {
        if (at < MT_STACKS_PER_BATCH) {
            top->stacks[at] = top->stacks[at - 1];
        }
    }
    if (at < MT_STACKS_PER_BATCH) {
        top->stacks[at].stack = stack;
        top->stacks[at].bytes = bytes;
    }
}

void mt_top_stacks_fill(mt_top_stacks *top, const mt_aggregate *aggregates)
{
    for (const mt_aggregate *first = aggregates; first; first = first->next) {
        uint32_t stack = first->origin.stack;
        top->batch.total_bytes += bytes_of(top, first);
        if (stack && bytes_of(top, first) > 0 && !is_listed(top, stack)) {
            /* One stack has an aggregate for each size and kind of block. */
            int64_t bytes = 0;
            for (const mt_aggregate *at = first; at; at = at->next) {
                bytes += at->origin.stack == stack ? bytes_of(top, at) : 0;
            }
            offer(top, stack, bytes);
        }
    }
}

void mt_top_stacks_send(const mt_top_stacks *top, uint64_t route)
{
    if (!top->count) {
        return;
    }
    mt_sample sample = {route, top->kind, .batch = top->batch};
    sample.batch.id = (uint64_t)getpid() << 40 ^ (uint64_t)mt_now();
    for (int i = 0; i < top->count; i++) {
        sample.weight = top->stacks[i].bytes;
        pthread_mutex_lock(&mt_the_ledger.lock);
        mt_calls_load(top->stacks[i].stack, &sample.stack);
        pthread_mutex_unlock(&mt_the_ledger.lock);
        if (sample.stack.depth && sample.weight > top->batch.total_bytes / SMALLEST_DIVISOR) {
            mt_events.sampled(&sample);
        }
    }
}
