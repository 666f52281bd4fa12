/* Figures, which may be absent, and their arithmetic. */
#ifndef MEMTRACK_BASE_NUMBERS_H
#define MEMTRACK_BASE_NUMBERS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hints.h"

/* A figure that was not measured: null in JSON, no line in ?auto, an empty cell in a log. It is
 * below every real value, so a maximum needs no special case. */
#define MT_ABSENT INT64_MIN

#define MT_KIB ((int64_t)1 << 10)
#define MT_MIB ((int64_t)1 << 20)
#define MT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Up to a multiple of `step`, which is a power of two. */
#define MT_ALIGN(size, step) (((size) + (step)-1) & ~((__typeof__(size))(step)-1))

/* The sum of two figures, absent only if both are. It wraps rather than overflows, because
 * figures also come from files and from memory that other processes write. */
static inline int64_t mt_add(int64_t a, int64_t b)
{
    if (a == MT_ABSENT || b == MT_ABSENT) {
        return a == MT_ABSENT ? b : a;
    }
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Absent if either is. It wraps as mt_add does. */
static inline int64_t mt_subtract(int64_t a, int64_t b)
{
    return a == MT_ABSENT || b == MT_ABSENT ? MT_ABSENT : (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t mt_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t mt_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

#endif
