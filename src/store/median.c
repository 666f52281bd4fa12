#include "store/median.h"

enum { STEP_BITS = 5, STEPS = 1 << STEP_BITS };

/* A bucket is a tiny floating-point number: an exponent, and STEP_BITS of mantissa. */
static int bucket_of(int64_t value)
{
    int shift = value < STEPS ? 0 : 63 - __builtin_clzll((uint64_t)value) - STEP_BITS;
    return (int)mt_min((int64_t)shift * STEPS + (value >> shift), MT_MEDIAN_BUCKETS - 1);
}

static int64_t middle_of(int bucket)
{
    int shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((int64_t)(bucket - shift * STEPS) << shift) + ((int64_t)1 << shift) / 2;
}

void mt_median_add(mt_median *median, int64_t value)
{
    if (value < 0) {
        return;
    }
    _Atomic uint16_t *count = &median->counts[bucket_of(value)];
    bool is_used = MT_LOAD(median->is_used);
    /* Halving every count when one is full keeps their proportions. */
    if (!is_used || MT_LOAD(*count) == UINT16_MAX) {
        for (int i = 0; i < MT_MEDIAN_BUCKETS; i++) {
            MT_STORE(median->counts[i], is_used ? MT_LOAD(median->counts[i]) / 2 : 0);
        }
        atomic_store(&median->is_used, true);
    }
    MT_STORE(*count, MT_LOAD(*count) + 1);
}

int64_t mt_median_read(const mt_median *median)
{
    if (!atomic_load(&median->is_used)) {
        return MT_ABSENT;
    }
    int64_t total = 0, seen = 0;
    for (int i = 0; i < MT_MEDIAN_BUCKETS; i++) {
        total += MT_LOAD(median->counts[i]);
    }
    for (int i = 0; total >= MT_FEWEST_FOR_MEDIAN && i < MT_MEDIAN_BUCKETS; i++) {
        seen += MT_LOAD(median->counts[i]);
        if (2 * seen >= total) {
            return middle_of(i);
        }
    }
    return MT_ABSENT;
}
