#include "base/words.h"

#include <endian.h>

#include "base/hash.h"

/* Reads a word, with zeros in place of whatever follows the text's end. Returns how many of its
 * bytes come before that end. */
static inline int read_word(const char *at, uint64_t *word)
{
    const uint64_t ones = UINT64_MAX / 255;
    memcpy(word, at, sizeof *word);
    uint64_t bytes = le64toh(*word), ends = (bytes - ones) & ~bytes & ones << 7;
    *word = htole64(bytes & (ends ^ (ends - 1)));
    return ends ? __builtin_ctzll(ends) / 8 : MT_WORD_BYTES;
}

MT_HOT char *mt_copy_words(char *to, const char *text)
{
    for (int length = MT_WORD_BYTES; length == MT_WORD_BYTES; text += length, to += length) {
        uint64_t word;
        length = read_word(text, &word);
        memcpy(to, &word, sizeof word);
    }
    return to;
}

MT_HOT uint64_t mt_hash_words(uint64_t hash, const char *text)
{
    for (int length = MT_WORD_BYTES; length == MT_WORD_BYTES; text += MT_WORD_BYTES) {
        uint64_t word;
        length = read_word(text, &word);
        hash = mt_hash_mix(hash, word);
    }
    return hash;
}
