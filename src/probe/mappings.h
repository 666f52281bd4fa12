/* Charges private anonymous mappings, and counts allocators' calls to mmap and munmap. */
#ifndef MEMTRACK_PROBE_MAPPINGS_H
#define MEMTRACK_PROBE_MAPPINGS_H

#include "base/kept.h"

/* Adds the bindings. Returns NULL, or the name of a function that cannot be wrapped.
 * `pool_block_bytes` follows the net amount that APR takes for its blocks. */
const char *mt_mappings_bind(mt_word *pool_block_bytes);

/* Called inside the wrappers, for private anonymous memory. */
typedef struct {
    void (*mapped)(uintptr_t start, int64_t bytes);
    void (*unmapping)(uintptr_t start, int64_t bytes);
} mt_script_mappings;

/* Mappings made by the ELF object that contains `interpreter` are a heap that all its scripts
 * share. They are charged to nobody, and passed to these callbacks instead. Call it before
 * mt_rebind_apply; only the first call counts. */
void mt_mappings_divert(const void *interpreter, const mt_script_mappings *to);

#endif
