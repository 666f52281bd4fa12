/* Call stacks. A C frame is an offset in a binary, whose line is found later, in another process:
 * reading DWARF here would bloat the worker. Where a script runs, its frames take the place of the
 * interpreter's own. */
#ifndef MEMTRACK_PROBE_STACK_H
#define MEMTRACK_PROBE_STACK_H

#include "probe/scripts.h"

/* Once in each worker, while it has one thread. */
void mt_stacks_start(void);

/* After that, still with one thread. The reader must outlive the process. */
void mt_stacks_add_reader(const mt_frame_reader *reader);

/* The caller's stack without our own frames, in about 20 µs. Between mt_enter and mt_leave. It
 * allocates nothing and takes no lock, not even the loader's, whose holder may be waiting for the
 * interpreter that called malloc. */
void mt_stack_take(mt_stack *stack);

/* The same in a signal handler, for the code that it interrupted. It may change errno. */
void mt_stack_take_interrupted(mt_stack *stack, const ucontext_t *interrupted);

#endif
