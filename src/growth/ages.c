#include "growth/ages.h"

#include <math.h>

/* Gains with no variance would give a step of 0 bytes, so step >= rate / this. */
static const double MOST_STEPS_PER_REQUEST = 8;

/* The oldest ages have slowed if they fall short by this many standard deviations. They may be
 * those of one worker, whose bad luck no later one corrects. */
static const double SLOWING_DEVIATIONS = 2;

static void add_bin(mt_age_bin *sum, const mt_age_bin *bin, float factor)
{
    *sum = (mt_age_bin){sum->r + factor * bin->r,
                        sum->g + factor * bin->g,
                        sum->gg + factor * bin->gg,
                        sum->gr + factor * bin->gr,
                        sum->rr + factor * bin->rr,
                        sum->age + factor * bin->age,
                        sum->repeated_bytes + factor * bin->repeated_bytes};
}

static int bin_of(double age)
{
    return (int)fmin(2 * log2(fmax(age, 1)), MT_AGE_BINS - 1);
}

void mt_ages_add(mt_ages *ages, const mt_gains *gains)
{
    float r = (float)gains->counted, g = (float)gains->gain_bytes;
    float age = fmaxf((float)gains->age - (float)gains->requests / 2, 1);
    mt_age_bin *bin = &ages->bins[bin_of(age)];
    if (r > 0) {
        add_bin(bin,
                &(mt_age_bin){r, g, g * g, g * r, r * r, age * r, (float)gains->repeated_bytes}, 1);
    }
    /* Halving keeps the ratios, and leaves a float the precision to add one more interval. */
    if (bin->r > age * 1024) {
        add_bin(bin, bin, -0.5f);
    }
}

static double age_of(const mt_age_bin *bin)
{
    return (double)bin->age / bin->r;
}

/* The bins from `first` to the oldest, none of them empty. */
typedef struct {
    const mt_age_bin *first, *end;
    mt_age_bin sum;
    double rate, step_bytes;
} range;

static void measure(range *of)
{
    const mt_age_bin *sum = &of->sum;
    of->rate = (double)sum->g / sum->r;
    double squares = sum->gg - 2 * of->rate * sum->gr + of->rate * of->rate * sum->rr;
    of->step_bytes = fmax(squares / sum->g, of->rate / MOST_STEPS_PER_REQUEST);
}

/* Whether the gains from some age on are significantly below MT_LASTING_SHARE of the range's rate.
 * For Poisson steps, the standard deviation is sqrt(expected bytes * step_bytes). */
static bool has_slowed(const range *of)
{
    double requests = 0, gain = 0;
    for (const mt_age_bin *bin = of->end - 1; bin > of->first; bin--) {
        requests += bin->r;
        gain += bin->g;
        double expected = MT_LASTING_SHARE * of->rate * requests;
        if (gain < expected - SLOWING_DEVIATIONS * sqrt(expected * of->step_bytes)) {
            return true;
        }
    }
    return false;
}

/* The fraction of the gains that came in the older half of the requests. */
static double older_fraction(const range *of)
{
    double wanted = of->sum.r / 2, gain = 0;
    for (const mt_age_bin *bin = of->end; bin > of->first && wanted > 0;) {
        bin--;
        gain += bin->g * fmin(wanted / bin->r, 1);
        wanted -= bin->r;
    }
    return gain > 0 ? gain / of->sum.g : 0;
}

/* The sum over bins of steps * ln(age * mean(1 / age)), where steps = g / step_bytes. The argument
 * of ln is how much likelier a step at that age is under a constant rate than under a rate of 1 /
 * age with the same total. */
static double log_odds(const range *of)
{
    double mean_inverse_age = 0, sum = 0;
    for (const mt_age_bin *bin = of->first; bin < of->end; bin++) {
        mean_inverse_age += bin->r / age_of(bin) / of->sum.r;
    }
    for (const mt_age_bin *bin = of->first; bin < of->end; bin++) {
        sum += bin->g > 0 ? bin->g / of->step_bytes * log(age_of(bin) * mean_inverse_age) : 0;
    }
    return sum;
}

/* Rules out two things that pass the odds test: a single burst, which lies in one half of the
 * range, and a load that each worker does once at a random age, which has no repeated_bytes. */
static bool is_spread(const range *of)
{
    double fraction = older_fraction(of);
    return age_of(of->end - 1) >= 2 * age_of(of->first) && fraction >= MT_LEAST_SHARE &&
           fraction <= 1 - MT_LEAST_SHARE && of->sum.repeated_bytes >= MT_LEAST_SHARE * of->sum.g;
}

static void keep_if_better(const range *of, mt_age_test *best)
{
    double odds = log_odds(of);
    bool is_steady = odds >= MT_PROOF_LOG_ODDS && is_spread(of);
    if (is_steady == best->is_steady ? odds > best->log_odds : is_steady) {
        *best = (mt_age_test){.log_odds = odds,
                              .is_steady = is_steady,
                              .rate = of->rate,
                              .step_bytes = of->step_bytes,
                              .gain_bytes = of->sum.g,
                              .youngest_age = age_of(of->first)};
    }
}

mt_age_test mt_ages_test(const mt_ages *ages, double most_age)
{
    mt_age_bin bins[MT_AGE_BINS]; /* a copy, since another process may be writing to `ages` */
    int count = 0;
    bool has_older = false;
    for (int i = 0, last = bin_of(most_age); i < MT_AGE_BINS; i++) {
        bins[count] = ages->bins[i];
        has_older |= i > last && bins[count].r > 0;
        count += i <= last && bins[count].r > 0;
    }
    mt_age_test best = {0};
    range from = {.first = bins + count, .end = bins + count};
    while (from.first > bins) {
        add_bin(&from.sum, --from.first, 1);
        if (from.sum.g > 0) {
            measure(&from);
            if (!has_slowed(&from)) {
                keep_if_better(&from, &best);
            }
        }
    }
    best.oldest_age = count ? age_of(&bins[count - 1]) : 0;
    best.has_older = has_older;
    best.counted = from.sum.r;
    best.older_rate = count ? 2 * older_fraction(&from) * from.sum.g / from.sum.r : 0;
    best.has_levelled = older_fraction(&from) < MT_LEAST_SHARE;
    return best;
}
