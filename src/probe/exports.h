/* Changes what the loader finds when it looks a function up. A library that is loaded later, a
 * lazy slot and dlsym then get a wrapper by themselves. Nobody has to watch for new libraries,
 * which would take the loader's locks, and their constructors are covered too. */
#ifndef MEMTRACK_PROBE_EXPORTS_H
#define MEMTRACK_PROBE_EXPORTS_H

#include "probe/objects.h"

/* Returns the address to export under that name: `function` itself, or its replacement. */
typedef void *mt_replacer(const char *name, void *function);

/* Offers each function that the object defines to `replace`, and undoes any earlier call. Returns
 * false, having changed nothing, without memory or if the loader is not laid out as expected. */
bool mt_exports_replace(const mt_object *object, mt_replacer *replace);

#endif
