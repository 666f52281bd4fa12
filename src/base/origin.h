/* Where a sampled allocation came from, in the forms that pass from the probes to shared memory. */
#ifndef MEMTRACK_BASE_ORIGIN_H
#define MEMTRACK_BASE_ORIGIN_H

#include "base/kept.h"

typedef enum { MT_HEAP, MT_POOL, MT_BUCKET, MT_MAPPING, MT_SCRIPT, MT_MEMORY_KINDS } mt_memory_kind;

/* A site without its route. The numbers are the profile table's, and 0 is none. No padding, so
 * that equal ones have equal bytes. */
typedef struct {
    uint32_t stack;
    uint16_t tag, string;
    uint16_t kind;      /* an mt_memory_kind */
    uint16_t size_bits; /* the size class is 1 << size_bits */
} mt_origin;

/* Of the smallest size class that holds a block. */
static inline uint16_t mt_size_bits(int64_t size)
{
    return size <= 2 ? 1 : (uint16_t)(64 - __builtin_clzll((uint64_t)size - 1));
}

/* A site in the table. A reset starts a new epoch, in which the numbers mean other sites. */
typedef struct {
    _Alignas(uint32_t) uint16_t number; /* 0 stands for whatever found no room */
    uint16_t epoch;
} mt_site_id;

/* What one child retains for one site. That child is its only writer. */
typedef struct {
    _Atomic int32_t pid; /* 0 while free */
    _Atomic mt_site_id site;
    mt_word bytes[MT_KEPT_KINDS];
} mt_site_share;

/* For all children together: 64 sites each for the 256 that prefork starts at most by default. */
enum { MT_SITE_SHARES = 16384 };

#endif
