/* Charges private anonymous mappings, and counts the dealings of allocators with the kernel. */
#ifndef MEMTRACK_PROBE_MAPPINGS_H
#define MEMTRACK_PROBE_MAPPINGS_H

#include "base/kept.h"

/* Adds the bindings. Returns NULL, or the name of a function that stands in the way.
 * `pool_block_bytes` follows the net amount that APR takes for its blocks. */
const char *mt_mappings_bind(mt_word *pool_block_bytes);

#endif
