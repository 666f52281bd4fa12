/* Interning in shared memory: a lock-free, open-addressed hash set that gives each item a number.
 * An item is valid only while it matches its stored hash. So one that is half written or corrupt
 * reads as absent, until the next writer of that item repairs it.
 *
 * Each key carries an epoch, and entries of other epochs count as free. So one store empties the
 * set. */
#ifndef MEMTRACK_STORE_INTERNED_H
#define MEMTRACK_STORE_INTERNED_H

#include "base/kept.h"

/* The storage for items of a type without padding. It starts zeroed. */
#define MT_INTERNED(type, capacity)      \
    struct {                             \
        _Atomic uint64_t keys[capacity]; \
        type items[capacity];            \
    }

typedef struct {
    _Atomic uint64_t *keys;
    void *items;
    size_t item_size;
    uint32_t capacity;
    uint16_t epoch; /* never 0 */
} mt_interned;

#define MT_INTERNED_IN(storage, epoch)                                        \
    ((mt_interned){(storage).keys, (storage).items, sizeof(storage).items[0], \
                   MT_COUNT_OF((storage).keys), epoch})

/* The epoch after that many resets. */
static inline uint16_t mt_epoch_after(const mt_word *resets)
{
    return (uint16_t)((uint64_t)MT_LOAD(*resets) % UINT16_MAX + 1);
}

/* The item's number, from 1 to the capacity; or 0 if there is no room. */
uint32_t mt_intern(mt_interned set, const void *item);

/* Copies that item out. False for any number that has none. */
bool mt_interned_get(mt_interned set, uint32_t number, void *item);

#endif
