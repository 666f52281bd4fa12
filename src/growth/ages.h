/* A histogram of gains by the worker's age, and the test that tells a leak from warm-up.
 *
 * A leak gains at a constant rate per request. Warm-up, and the new maxima of anything bounded,
 * come at a rate of 1 / age or less. The test is the likelihood ratio of those two Poisson
 * processes. An event is a "step": one sample of the ledger, a burst, or an array's doubling. Its
 * size in bytes is estimated by the index of dispersion, variance / mean of the gains. */
#ifndef MEMTRACK_GROWTH_AGES_H
#define MEMTRACK_GROWTH_AGES_H

#include "growth/track.h"

/* bin = floor(2 * log2(age)), up to a million requests. The last takes all that are older. */
enum { MT_AGE_BINS = 40 };

/* Sums over the intervals of one bin, for a mean and a variance. An interval has r counted requests
 * and a gain of g bytes; gg is the sum of g * g, and so on. */
typedef struct {
    float r, g, gg, gr, rr;
    float age; /* the sum of age * r */
    float repeated_bytes;
} mt_age_bin;

/* It starts zeroed. Whatever it holds, the functions below stay in bounds. */
typedef struct {
    mt_age_bin bins[MT_AGE_BINS];
} mt_ages;

/* The test is run on every range from some age up to the oldest. This is the result for the one
 * that favours a leak most. */
typedef struct {
    double log_odds; /* ln(P(gains | leak) / P(gains | warm-up)); 0 if never positive */
    bool is_steady;  /* log_odds >= MT_PROOF_LOG_ODDS, and gains cover the whole range */
    double rate;     /* bytes per request */
    double step_bytes;
    double gain_bytes;
    double youngest_age, oldest_age;
    /* These are of all ages. */
    double counted;
    bool has_older;    /* some bins were left out */
    double older_rate; /* of the older half of the requests */
    bool has_levelled; /* that half has under MT_LEAST_SHARE of the gains */
} mt_age_test;

/* e^9: odds of about 8,000 to 1. */
#define MT_PROOF_LOG_ODDS 9.0

void mt_ages_add(mt_ages *ages, const mt_gains *gains);

/* Leaves out the bins beyond `most_age`. */
mt_age_test mt_ages_test(const mt_ages *ages, double most_age);

#endif
