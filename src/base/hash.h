/* One hash for every table. */
#ifndef MEMTRACK_BASE_HASH_H
#define MEMTRACK_BASE_HASH_H

#include "base/numbers.h"

/* Continues `hash` over `length` bytes. Fast, not cryptographic. */
uint64_t mt_hash(uint64_t hash, const void *bytes, size_t length);

#endif
