/* Call stacks, as offsets in binaries. Lines are found later, by the memtrack command: reading
 * DWARF here would bloat the child. */
#ifndef MEMTRACK_PROBE_STACK_H
#define MEMTRACK_PROBE_STACK_H

#include "base/origin.h"
#include "model/profile.h"

/* Once in each child, while it has one thread. */
void mt_stacks_start(void);

/* The caller's stack without this module's frames, in about 20 µs. Between mt_enter and mt_leave,
 * with none of our locks held. It allocates nothing, and is empty while another thread forks. */
void mt_stack_take(mt_stack *stack);

/* The function that holds the frame, if this process has loaded the very same binary and that
 * exports it or is not stripped. Otherwise NULL. It opens no file but those that the loader has. */
const char *mt_stack_function(apr_pool_t *pool, const mt_frame *frame);

#endif
