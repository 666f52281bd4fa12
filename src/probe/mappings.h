/* Charges private anonymous mappings, and counts the dealings of allocators with the kernel. */
#ifndef MEMTRACK_PROBE_MAPPINGS_H
#define MEMTRACK_PROBE_MAPPINGS_H

#include "base/kept.h"

/* Adds the bindings. Returns NULL, or the name of a function that stands in the way.
 * `pool_block_bytes` follows the net amount that APR takes for its blocks. */
const char *mt_mappings_bind(mt_word *pool_block_bytes);

/* Called inside the wrappers, for private anonymous memory. */
typedef struct {
    void (*mapped)(uintptr_t start, int64_t bytes);
    void (*unmapping)(uintptr_t start, int64_t bytes);
} mt_script_mappings;

/* What the object that holds `interpreter` maps is a heap that all its scripts share. It is charged
 * to nobody, and told to these instead. Before the bindings are in force; only the first counts. */
void mt_mappings_divert(const void *interpreter, const mt_script_mappings *to);

#endif
