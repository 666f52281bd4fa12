/* Sampling by bytes: every byte allocated is equally likely to be picked. No lock, no errno. */
#ifndef MEMTRACK_ACCOUNT_SAMPLING_H
#define MEMTRACK_ACCOUNT_SAMPLING_H

#include <math.h>
#include <stdint.h>

/* Uniform in (0, 1]. Any state will do, including 0. */
static inline double mt_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    return (double)((bits >> 11) + 1) * 0x1p-53;
}

/* Bytes until the next sample. Geometric gaps cannot fall into step with a request's pattern. */
static inline int64_t mt_sampling_gap(uint64_t *state, int64_t interval)
{
    return (int64_t)(-logf((float)mt_random(state)) * (double)interval);
}

/* The bytes that a sampled block stands for: size / P(sampled), where P = 1 - exp(-size /
 * interval). For a block below the interval, the Taylor series is within 0.003 % of that. */
static inline int64_t mt_sampling_weight(int64_t size, int64_t interval)
{
    double x = (double)size / (double)interval;
    double intervals =
        x < 1 ? 1 + x / 2 + x * x * (1.0 / 12 - x * x * (1.0 / 720)) : x / -expm1(-x);
    return (int64_t)(intervals * (double)interval + 0.5);
}

/* Resamples a block that was sampled with `weight`, as if at `interval` where that is wider. It
 * survives with probability old weight / new weight. Returns the new weight, or 0. */
static inline int64_t mt_sampling_thin(uint64_t *state, int64_t size, int64_t weight,
                                       int64_t interval)
{
    int64_t wider = mt_sampling_weight(size, interval);
    if (wider <= weight) {
        return weight;
    }
    return mt_random(state) * (double)wider <= (double)weight ? wider : 0;
}

#endif
