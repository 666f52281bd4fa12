/* A growing block is a leak that lies in one block: a string that is appended to, or an array that
 * doubles. No sample of it lasts, since each longer block replaces the last. It is recognised by
 * its size, which rises at its route's growth rate and never falls. */
#ifndef MEMTRACK_ACCOUNT_GROWING_BLOCK_H
#define MEMTRACK_ACCOUNT_GROWING_BLOCK_H

#include "account/top_stacks.h"

/* What one worker has seen of a route's large blocks. It starts zeroed. */
typedef struct {
    mt_large_block last;
    int64_t first_bytes, first_request; /* where the present rise began */
    int64_t sent_age;
} mt_growing_block;

/* The size from which a block could hold what that many requests have leaked. */
int64_t mt_growing_block_least_bytes(const mt_orders *orders, int64_t requests);

/* Call when the route's `number`th request has ended. May fill `top`, except for batch.suspect.
 * With the lock of mt_the_ledger. */
void mt_growing_block_add(mt_growing_block *growing_block, const mt_account *request,
                          int64_t number, mt_top_stacks *top);

#endif
