#include "base/hash.h"

#include <string.h>

MT_WARM uint64_t mt_hash(uint64_t hash, const void *bytes, size_t length)
{
    const unsigned char *at = bytes;
    uint64_t word;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mt_hash_mix(hash, word);
    }
    for (word = 1; length; length--) {
        word = word << 8 | *at++;
    }
    return mt_hash_mix(hash, word);
}
