#include "store/interned.h"

#include <string.h>

#include "base/hash.h"

/* Quadratic probing stops after this many. Few insertions fail until the set is 80 % full. */
enum { PROBES = 64, EPOCH_BITS = 16 };

/* A text leaves most of its item zeroed, and comparing that is quicker than hashing it. */
static uint64_t key_of(const mt_interned *set, const void *item)
{
    static const char ZEROS[32];
    size_t size = set->item_size;
    while (size > sizeof ZEROS &&
           !memcmp((const char *)item + size - sizeof ZEROS, ZEROS, sizeof ZEROS)) {
        size -= sizeof ZEROS;
    }
    return mt_hash(0, item, size) << EPOCH_BITS | set->epoch;
}

uint32_t mt_intern(mt_interned set, const void *item)
{
    uint64_t key = key_of(&set, item);
    for (uint64_t probe = 0; probe < PROBES; probe++) {
        uint32_t at = (uint32_t)(((key >> 32) + probe * (probe + 1) / 2) % set.capacity);
        uint64_t found = MT_LOAD(set.keys[at]);
        if ((uint16_t)found != set.epoch &&
            atomic_compare_exchange_strong(&set.keys[at], &found, key)) {
            found = key;
        }
        if (found == key) {
            /* Writers that race here write the same bytes. */
            char *stored = (char *)set.items + at * set.item_size;
            if (memcmp(stored, item, set.item_size) != 0) {
                memcpy(stored, item, set.item_size);
            }
            return at + 1;
        }
    }
    return 0;
}

bool mt_interned_get(mt_interned set, uint32_t number, void *item)
{
    uint32_t at = number - 1;
    if (at >= set.capacity || (uint16_t)MT_LOAD(set.keys[at]) != set.epoch) {
        return false;
    }
    memcpy(item, (char *)set.items + at * set.item_size, set.item_size);
    return MT_LOAD(set.keys[at]) == key_of(&set, item);
}
