/* A fixed set of small records in shared memory, each of which gets a number. Nothing waits and
 * nothing is trusted: a record counts only while it matches the hash in front of it, so one that
 * is half written or scribbled on is simply absent, until the next writer mends it.
 *
 * Records belong to an epoch, and those of any other epoch are free room. So emptying every set
 * is one store. */
#ifndef MEMTRACK_STORE_INTERNED_H
#define MEMTRACK_STORE_INTERNED_H

#include "base/kept.h"

/* The storage for records of a type without padding. It starts zeroed. */
#define MT_INTERNED(type, capacity)      \
    struct {                             \
        _Atomic uint64_t keys[capacity]; \
        type records[capacity];          \
    }

typedef struct {
    _Atomic uint64_t *keys;
    void *records;
    size_t record_size;
    uint32_t capacity;
    uint16_t epoch; /* never 0 */
} mt_interned;

#define MT_INTERNED_IN(storage, epoch)                                            \
    ((mt_interned){(storage).keys, (storage).records, sizeof(storage).records[0], \
                   MT_COUNT_OF((storage).keys), epoch})

/* The record's number, from 1 to the capacity; or 0 if there is no room. */
uint32_t mt_intern(mt_interned set, const void *record);

/* Copies that record out. False for any number that has none. */
bool mt_interned_get(mt_interned set, uint32_t number, void *record);

#endif
