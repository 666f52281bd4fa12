/* One hash for every table. */
#ifndef MEMTRACK_BASE_HASH_H
#define MEMTRACK_BASE_HASH_H

#include "base/numbers.h"

/* Continues `hash` over `length` bytes. Fast, not cryptographic. */
uint64_t mt_hash(uint64_t hash, const void *bytes, size_t length);

/* Continues `hash` over one word. */
static inline uint64_t mt_hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u; /* 2^64 over the golden ratio */
    hash ^= hash >> 32;
    hash *= 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

#endif
