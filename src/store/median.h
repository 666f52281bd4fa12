/* The median of a figure, from a histogram with 32 buckets in each doubling, so within 1.6 %. */
#ifndef MEMTRACK_STORE_MEDIAN_H
#define MEMTRACK_STORE_MEDIAN_H

#include "store/shared.h"

enum {
    MT_MEDIAN_BUCKETS = 1024, /* up to 2^36; the last takes all the rest */
    MT_FEWEST_FOR_MEDIAN = 3  /* with fewer, one odd value would decide */
};

/* It has one writer. Until the first value, only `is_used` is touched, so that a histogram that is
 * never needed takes no memory. */
typedef struct {
    mt_word is_used;
    _Atomic uint16_t counts[MT_MEDIAN_BUCKETS];
} mt_median;

/* Ignores MT_ABSENT and other negative values. */
void mt_median_add(mt_median *median, int64_t value);

/* For an even count, the lower middle value. MT_ABSENT if there are too few. */
int64_t mt_median_read(const mt_median *median);

/* From any process. */
static inline void mt_median_empty(mt_median *median)
{
    if (MT_LOAD(median->is_used)) {
        MT_STORE(median->is_used, false);
    }
}

#endif
