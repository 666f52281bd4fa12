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

/* The same in two steps, for a signal handler. Either may change errno. */

enum { MT_MOST_CALLS = 256 }; /* that are looked at; most of an interpreter's are dropped later */

typedef struct {
    const mt_frame_reader *reader; /* of the innermost interpreter, or NULL */
    bool is_in_collector;

    /* For stack.c. */
    const struct link_map *interpreter, *latest;
    bool awaits_signal_frame, ends_outside_binaries;
    int loop;                /* the innermost call of the interpreter's loop, or -1 */
    int last_in_interpreter; /* its outermost call, but for a program's entry point */
    int count;
    uintptr_t calls[MT_MOST_CALLS];
} mt_c_stack;

/* The caller's C stack, or that of the code which a signal has interrupted. */
void mt_c_stack_take(mt_c_stack *calls, bool is_interrupted);

/* Merges it with the scripts' frames as they are now. `interrupted` is as for mt_script_walk. */
void mt_stack_complete(mt_stack *stack, const mt_c_stack *calls, const ucontext_t *interrupted);

#endif
