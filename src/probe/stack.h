/* Call stacks, as offsets in binaries. Lines are found later, in another process: reading DWARF
 * here would bloat the worker. */
#ifndef MEMTRACK_PROBE_STACK_H
#define MEMTRACK_PROBE_STACK_H

#include "base/stack.h"

/* Once in each worker, while it has one thread. */
void mt_stacks_start(void);

/* The caller's stack without our own frames, in about 20 µs. Between mt_enter and mt_leave. It
 * allocates nothing and takes no lock, not even the loader's, whose holder may be waiting for the
 * interpreter that called malloc. */
void mt_stack_take(mt_stack *stack);

#endif
