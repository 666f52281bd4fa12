/* Rebinds the calls of one object, and leaves every other's alone. */
#ifndef MEMTRACK_PROBE_REBIND_ONE_H
#define MEMTRACK_PROBE_REBIND_ONE_H

#include "probe/rebind.h"

/* In the object that holds `inside`, whatever the bindings' `callers` say. It needs a process with
 * one thread, and lasts until that object is unloaded. Returns false unless all were rebound. */
bool mt_rebind_one(const void *inside, const mt_binding *bindings, size_t count);

#endif
