/* The stacks that this worker has sampled, as a tree of calls: stacks share their outer calls, and
 * each is one number. It touches memory only as it fills. All under the lock of mt_the_ledger. */
#ifndef MEMTRACK_ACCOUNT_CALLS_H
#define MEMTRACK_ACCOUNT_CALLS_H

#include "base/stack.h"

/* The same number for the same stack; 0 if there is no room. */
uint32_t mt_calls_store(const mt_stack *stack);

/* An empty stack for 0, and for a number from before the tree was emptied. */
void mt_calls_load(uint32_t number, mt_stack *stack);

/* Empties the tree if a stack has found no room. */
void mt_calls_make_room(void);

void mt_calls_restart(void);

#endif
