/* Short texts and small structures, a word or more at a time. On the path of every request, libc's
 * functions for this cost more to reach than to run. Each text lies in a buffer whose size is a
 * multiple of eight. */
#ifndef MEMTRACK_BASE_WORDS_H
#define MEMTRACK_BASE_WORDS_H

#include <stdint.h>
#include <string.h>

#include "base/hints.h"

enum { MT_WORD_BYTES = 8 };

/* As stpcpy, but it may write up to seven more zeros. */
char *mt_copy_words(char *to, const char *text);

/* Continues `hash` over it, as mt_hash does over bytes. */
uint64_t mt_hash_words(uint64_t hash, const char *text);

/* memset to 0 for a constant size. It goes by cache lines, because one large memset compiles to
 * "rep stos", which is slow to start. */
static inline __attribute__((always_inline)) void mt_zero(void *start, size_t size)
{
    MT_UNROLL
    for (size_t done = 0; done < size; done += MT_CACHE_LINE) {
        memset((char *)start + done, 0, size - done < MT_CACHE_LINE ? size - done : MT_CACHE_LINE);
    }
}

#endif
