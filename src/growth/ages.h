/* A histogram of gains by the worker's age, and the test that tells a leak from warm-up.
 *
 * A leak gains as much per request in old workers as in young ones. Warm-up, and the new maxima of
 * anything bounded, thin out as 1 / age or faster. The test is the likelihood ratio of those two
 * Poisson processes. Their events are steps: a sample of the ledger, a burst, or a doubling. The
 * size of a step is estimated as the variance of the gains over their mean. */
#ifndef MEMTRACK_GROWTH_AGES_H
#define MEMTRACK_GROWTH_AGES_H

#include "growth/track.h"

/* Two for each doubling, up to a million requests. The last takes all that are older. */
enum { MT_AGE_BINS = 40 };

/* Sums over the intervals of one bin. Each interval has r counted requests and a gain of g. */
typedef struct {
    float r, g, gg, gr, rr;
    float age; /* times r */
    float repeated_bytes;
} mt_age_bin;

/* It starts zeroed. Whatever it holds, the functions below stay in bounds. */
typedef struct {
    mt_age_bin bins[MT_AGE_BINS];
} mt_ages;

/* The result for the range of ages, from some age up to the oldest, that speaks most for a leak. */
typedef struct {
    double log_odds; /* for a leak; 0 if no range speaks for one */
    bool is_steady;  /* the odds are proof, and the gains are spread over the whole range */
    double rate;     /* bytes per request */
    double step_bytes;
    double gain_bytes;
    double youngest_age, oldest_age;
    /* These are of all ages. */
    double counted;
    bool has_older;    /* some bins were left out */
    double older_rate; /* of the older half of the requests */
    bool has_levelled; /* that half gained little beside the younger */
} mt_age_test;

/* Odds of about 8,000 to 1. */
#define MT_PROOF_LOG_ODDS 9.0

void mt_ages_add(mt_ages *ages, const mt_growth_evidence *evidence);

/* Leaves out the bins beyond `most_age`. */
mt_age_test mt_ages_test(const mt_ages *ages, double most_age);

#endif
