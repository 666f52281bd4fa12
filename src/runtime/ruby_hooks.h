/* The hook on Ruby's new objects, which need no malloc. It makes each of them slower, so it is on
 * only during an inspection's window, and while a profiled or traced request runs.
 *
 * All of these want the GVL. */
#ifndef MEMTRACK_RUNTIME_RUBY_HOOKS_H
#define MEMTRACK_RUNTIME_RUBY_HOOKS_H

#include "inspect/object_model.h"

/* Once in each worker. False if a function is missing. */
bool mt_ruby_hooks_start(void);

void mt_ruby_hooks_observe(bool is_on);

/* At the edges of this thread's request, which has its orders. */
void mt_ruby_hooks_begin(void);
void mt_ruby_hooks_end(const mt_object_model *model);

#endif
