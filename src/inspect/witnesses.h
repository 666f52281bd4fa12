/* A sample of a heap's objects, which tells the next inspection how much has left a holder. A leak
 * keeps what it has, while the data of running requests is replaced each time.
 *
 * An object is chosen by its address, with a chance that is proportional to its size. So one that
 * stays is chosen again, and what stays adds no noise. */
#ifndef MEMTRACK_INSPECT_WITNESSES_H
#define MEMTRACK_INSPECT_WITNESSES_H

#include "base/hash.h"

enum { MT_WITNESS_BITS = 1 << 19, MT_MOST_WITNESSES = MT_WITNESS_BITS / 16 };

typedef struct {
    uint64_t hash;
    int64_t weight; /* the bytes that it stands for */
    uint32_t node;
} mt_witness;

/* A Bloom filter with one hash. */
typedef struct {
    int64_t interval; /* those chosen at one are among those of any finer one */
    uint8_t bits[MT_WITNESS_BITS / 8];
} mt_witness_set;

/* The bytes for each witness in a heap of that size. It is a power of two, so it seldom changes. */
static inline int64_t mt_witness_interval(int64_t heap_bytes)
{
    int64_t interval = MT_KIB;
    while (interval * MT_MOST_WITNESSES < heap_bytes) {
        interval *= 2;
    }
    return interval;
}

/* Its weight is 0 if the object is not chosen. */
static inline mt_witness mt_witness_of(uintptr_t object, int64_t bytes, int64_t interval)
{
    uint64_t hash = mt_hash_mix(0, object);
    bool is_chosen = (int64_t)(hash >> 32 & (uint64_t)(interval - 1)) < bytes;
    return (mt_witness){.hash = hash, .weight = is_chosen ? mt_max(bytes, interval) : 0};
}

static inline bool mt_witness_is_in(const mt_witness_set *set, const mt_witness *witness)
{
    return set->bits[witness->hash % MT_WITNESS_BITS / 8] >> witness->hash % 8 & 1;
}

static inline void mt_witness_add(mt_witness_set *set, const mt_witness *witness)
{
    set->bits[witness->hash % MT_WITNESS_BITS / 8] |= (uint8_t)(1 << witness->hash % 8);
}

#endif
