/* Repeatable chance for property tests. MEMTRACK_TEST_SEED chooses another run. */
#ifndef MT_DICE_H
#define MT_DICE_H

#include <stdlib.h>

#include "account/sampling.h"

typedef struct {
    uint64_t state;
} dice;

/* Each `set` gives other throws. */
static inline dice dice_for(uint64_t set)
{
    const char *seed = getenv("MEMTRACK_TEST_SEED");
    return (dice){((seed ? strtoull(seed, NULL, 10) : 0) << 32) + set};
}

/* From 0 to `sides` - 1. */
static inline int64_t roll(dice *with, int64_t sides)
{
    return (int64_t)((1 - mt_random(&with->state)) * (double)sides);
}

#define PICK(with, choices) (choices)[roll(with, MT_COUNT_OF(choices))]

#endif
