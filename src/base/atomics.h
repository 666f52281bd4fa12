/* Numbers that threads or processes share. */
#ifndef MEMTRACK_BASE_ATOMICS_H
#define MEMTRACK_BASE_ATOMICS_H

#include <stdatomic.h>

#include "base/numbers.h"

/* False where libc cannot tell, as before glibc 2.32. */
#if __has_include(<sys/single_threaded.h>)
#include <sys/single_threaded.h>
#define MT_IS_ONLY_THREAD __libc_single_threaded
#else
#define MT_IS_ONLY_THREAD false
#endif

/* A number that threads or processes share without a lock. */
typedef _Atomic int64_t mt_word;

#define MT_LOAD(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define MT_STORE(word, value) atomic_store_explicit(&(word), (value), memory_order_relaxed)
/* Returns the previous value. */
#define MT_ADD(word, amount) atomic_fetch_add_explicit(&(word), (amount), memory_order_relaxed)

/* Atomic maximum: *word = max(*word, value). It nearly always costs only a load. */
static inline void mt_raise(mt_word *word, int64_t value)
{
    int64_t seen = MT_LOAD(*word);
    while (value > seen && !atomic_compare_exchange_weak(word, &seen, value)) {
    }
}

#endif
