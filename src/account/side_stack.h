/* Stacks of the module's own, for the work inside a wrapper that needs kilobytes.
 *
 * A program may call malloc on a fiber's stack of a few pages, or at the end of a deep recursion,
 * and nothing tells how much of a foreign stack is left. */
#ifndef MEMTRACK_ACCOUNT_SIDE_STACK_H
#define MEMTRACK_ACCOUNT_SIDE_STACK_H

#include <stdbool.h>

/* In each worker, while it has one thread. */
void mt_side_stacks_start(void);

/* Calls `work` on one of them, between mt_enter and mt_leave. An unwinder finds its way from there
 * to the caller's frames. Signals wait meanwhile, so no handler runs on that stack or jumps out of
 * the work. False, without the call, if all are in use. */
bool mt_on_side_stack(void (*work)(void *argument), void *argument);

#endif
