#include "base/kept.h"

enum {
    /* A small leak shows as a single sample, in one request of many, so it has to add up in the
     * "{name}" route. A name is split off only once it has kept memory this many times. */
    KEEPS_FOR_OWN_NAME = 3,
    RECENT_NAMES = 8
};

static const uint64_t COUNT_MASK = 0xffff;

static bool keeps_often(uint64_t hash)
{
    static _Atomic uint64_t recent[RECENT_NAMES]; /* a hash's upper bits, and a count */
    _Atomic uint64_t *place = &recent[hash % RECENT_NAMES];
    uint64_t seen = MT_LOAD(*place);
    uint64_t count = ((seen ^ hash) & ~COUNT_MASK ? 0 : seen & COUNT_MASK) % KEEPS_FOR_OWN_NAME + 1;
    MT_STORE(*place, (hash & ~COUNT_MASK) | count);
    return count == KEEPS_FOR_OWN_NAME;
}

bool mt_keeping_earns_name(uint64_t hash, int64_t kept_bytes)
{
    return kept_bytes >= MT_KEPT_BYTES_FOR_OWN_NAME || (kept_bytes && keeps_often(hash));
}
