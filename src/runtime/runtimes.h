/* The interpreters that this process has loaded. */
#ifndef MEMTRACK_RUNTIME_RUNTIMES_H
#define MEMTRACK_RUNTIME_RUNTIMES_H

#include "runtime/runtime.h"

/* NULL, or why the heap cannot be measured beside one of them. It stays valid. */
const char *mt_runtimes_obstacle(void);

/* Once in each worker, while it has one thread, before and after mt_rebind_apply. The second
 * returns NULL, or sentences for the operator on what is not seen. They stay valid. */
void mt_runtimes_bind(void);
const char *mt_runtimes_start(void);

bool mt_runtime_is_loaded(const mt_runtime *runtime);

/* This thread's request now has its passing memory sampled. It can be inside any wrapper. */
void mt_runtimes_follow(void);

/* For an agent, on the thread that holds the interpreter: after mt_core_open, and before the meter
 * is read. The first fills `figures` with what only the second understands. Interpreters inside
 * httpd need neither. */
void mt_runtimes_begin(mt_script_figures *figures);
void mt_runtimes_end(mt_script_figures *figures);

/* Between requests: the free memory that interpreters keep for later ones, which no setting of
 * httpd or malloc gives back. */
int64_t mt_runtimes_cached_bytes(void);

#endif
