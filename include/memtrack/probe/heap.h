/* Charges malloc and its kin to the bound account, and samples blocks for the ledger. */
#ifndef MEMTRACK_PROBE_HEAP_H
#define MEMTRACK_PROBE_HEAP_H

#include <stdbool.h>

/* Adds the bindings. Returns NULL, or the name of a function that stands in the way. */
const char *mt_heap_bind(void);

/* After mt_rebind: whether an allocation inside libc is seen, at its true size. */
bool mt_heap_works(void);

#endif
