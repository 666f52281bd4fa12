#include "account/growing_block.h"

#include <math.h>

enum {
    /* A rise must last this long and come this far, so that sizes at random do not make one. */
    LEAST_REQUESTS = 16,
    LEAST_RISE_BYTES = 32 << 10,
    /* The block's rate and the route's must agree within this factor. An array that doubles seems
     * to grow at up to twice the leak's rate. */
    RATE_FACTOR = 3,
    EQUIVALENT_SAMPLES = 6 /* in scoring, it counts as this many sampled blocks */
};

int64_t mt_growing_block_least_bytes(const mt_orders *orders, int64_t requests)
{
    double leaked = (double)orders->leak_bytes * (double)requests;
    return mt_max((int64_t)fmin(leaked / RATE_FACTOR, (double)((int64_t)1 << 48)),
                  2 * MT_LEDGER_INTERVAL);
}

void mt_growing_block_add(mt_growing_block *growing_block, const mt_account *request,
                          int64_t number, mt_top_stacks *top)
{
    mt_large_block now = request->capture.large, last = growing_block->last;
    if (!now.stack || !mt_ledger_holds(&mt_the_ledger, now.address)) {
        return;
    }
    int64_t age = number - growing_block->first_request,
            rise = now.bytes - growing_block->first_bytes;
    double expected = (double)request->orders.leak_bytes * (double)age;
    bool is_long = age >= LEAST_REQUESTS && rise >= LEAST_RISE_BYTES;
    growing_block->last = now;
    if (!last.bytes || now.bytes < last.bytes ||
        (is_long && (double)rise > expected * RATE_FACTOR)) {
        *growing_block = (mt_growing_block){now, now.bytes, number, 0};
    }
    else if (is_long && (double)rise >= expected / RATE_FACTOR && now.bytes > last.bytes &&
             now.stack == last.stack && age >= 2 * growing_block->sent_age) {
        growing_block->sent_age = age;
        *top = (mt_top_stacks){MT_KEPT,
                               {.total_bytes = now.bytes, .blocks = EQUIVALENT_SAMPLES, .age = age},
                               .count = 1,
                               .stacks = {{now.stack, now.bytes}}};
    }
}
