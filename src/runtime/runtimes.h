/* The interpreters that this process has loaded. */
#ifndef MEMTRACK_RUNTIME_RUNTIMES_H
#define MEMTRACK_RUNTIME_RUNTIMES_H

#include "runtime/runtime.h"

/* Once in each worker, while it has one thread, before and after mt_rebind. The second returns
 * NULL, or sentences for the operator on what is not seen. They stay valid. */
void mt_runtimes_bind(void);
const char *mt_runtimes_start(void);

bool mt_runtime_is_loaded(const mt_runtime *runtime);

#endif
