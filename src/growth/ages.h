/* Gains pooled by the age at which they came, and the test that tells a leak from warm-up.
 *
 * A leak gains as much per request in old workers as in young ones. Warm-up, and the records of
 * anything bounded, thin out in proportion to age or faster. The test is the likelihood ratio of
 * those two, in which the unit of evidence is one independent step: a sample of the ledger, a
 * burst, or a doubling. The size of a step is estimated from how uneven the gains are. */
#ifndef MEMTRACK_GROWTH_AGES_H
#define MEMTRACK_GROWTH_AGES_H

#include "growth/track.h"

/* Two for each doubling, up to a million requests. The last takes all that are older. */
enum { MT_AGE_BANDS = 40 };

/* Sums over the stretches of one band. Each has r counted requests and a gain of g. */
typedef struct {
    float r, g, gg, gr, rr;
    float age; /* times r */
    float repeats;
} mt_age_band;

/* It starts zeroed. Whatever it holds, the functions below stay in bounds. */
typedef struct {
    mt_age_band bands[MT_AGE_BANDS];
} mt_ages;

/* The range of ages, from some age up to the oldest, that speaks most for a leak. */
typedef struct {
    double weight;     /* the logarithm of the odds for a leak; 0 if no range speaks for one */
    bool is_steady;    /* that is proof, and the gains are spread over the whole range */
    double rate;       /* bytes per request */
    double step_bytes; /* of one independent step */
    double gain_bytes;
    double oldest_age;
    double counted;   /* the requests whose gains were not excused */
    double level_age; /* not 0: gains have surely died down, from this age on */
    bool is_quiet;    /* the older half of all requests gained nothing */
} mt_weighing;

/* The weight that is proof: odds of about 8,000 to 1. */
#define MT_PROOF_WEIGHT 9.0

void mt_ages_add(mt_ages *ages, const mt_growth_evidence *evidence);
mt_weighing mt_ages_weigh(const mt_ages *ages);

#endif
