#include "growth/ages.h"

#include <math.h>

/* Even gains that do not vary at all count as no more than this many steps a request. */
static const double MOST_STEPS_PER_REQUEST = 8;

/* Gains have died down if the oldest ages fall short of this share of the rate, by so many
 * deviations: the first figure stops a verdict, and the second is sure. */
static const double LASTING_SHARE = 0.75, DOUBTFUL_DEVIATIONS = 1.5, SURE_DEVIATIONS = 3;

/* Of a range's gains, the least in its younger and in its older half. One burst is in neither. */
static const double LEAST_HALF_SHARE = 0.2;

/* Something that each worker loads once, at a random age, looks steady in a crowd of workers. */
static const double LEAST_REPEATS = 4, LEAST_REPEATS_PER_STEP = 0.1;

/* The ratio of a range's oldest age to its youngest. */
static const double LEAST_SPAN = 2;

/* A band forgets by halves beyond this many workers' worth, so that the present can show. */
static const float MOST_WORKERS = 4096;

static void add_band(mt_age_band *sum, const mt_age_band *band, float factor)
{
    *sum = (mt_age_band){sum->r + factor * band->r,
                         sum->g + factor * band->g,
                         sum->gg + factor * band->gg,
                         sum->gr + factor * band->gr,
                         sum->rr + factor * band->rr,
                         sum->age + factor * band->age,
                         sum->repeats + factor * band->repeats};
}

void mt_ages_add(mt_ages *ages, const mt_growth_evidence *evidence)
{
    float r = (float)evidence->counted, g = (float)evidence->gain_bytes;
    float age = fmaxf((float)evidence->age - (float)evidence->requests / 2, 1);
    mt_age_band *band = &ages->bands[mt_min((int64_t)(2 * log2f(age)), MT_AGE_BANDS - 1)];
    if (r > 0) {
        add_band(band, &(mt_age_band){r, g, g * g, g * r, r * r, age * r, (float)evidence->repeats},
                 1);
    }
    if (band->r > MOST_WORKERS * age / 3) {
        add_band(band, band, -0.5f);
    }
}

static double age_of(const mt_age_band *band)
{
    return (double)band->age / band->r;
}

/* The bands from `first` to the oldest, none of them empty. */
typedef struct {
    const mt_age_band *const *first, *const *end;
    mt_age_band sum;
    double rate, step_bytes;
} range;

/* For gains that come in steps of one size at random, variance over mean is that size. */
static void measure(range *of)
{
    const mt_age_band *sum = &of->sum;
    of->rate = (double)sum->g / sum->r;
    double squares = sum->gg - 2 * of->rate * sum->gr + of->rate * of->rate * sum->rr;
    of->step_bytes = fmax(squares / sum->g, of->rate / MOST_STEPS_PER_REQUEST);
}

/* The youngest age from which the gains fall short by that many deviations, or 0. */
static double dies_down_at(const range *of, double deviations)
{
    double requests = 0, gain = 0, age = 0;
    for (const mt_age_band *const *band = of->end - 1; band > of->first; band--) {
        requests += (*band)->r;
        gain += (*band)->g;
        double due = LASTING_SHARE * of->rate * requests;
        age = gain < due - deviations * sqrt(due * of->step_bytes) ? age_of(*band) : age;
    }
    return age;
}

static double older_half_gain(const range *of)
{
    double wanted = of->sum.r / 2, gain = 0;
    for (const mt_age_band *const *band = of->end - 1; band >= of->first && wanted > 0; band--) {
        gain += (*band)->g * fmin(wanted / (*band)->r, 1);
        wanted -= (*band)->r;
    }
    return gain;
}

/* A step at some age is that much likelier from a leak than from gains that thin out with age. */
static double weight_of(const range *of)
{
    double thinning = 0, weight = 0;
    for (const mt_age_band *const *band = of->first; band < of->end; band++) {
        thinning += (*band)->r / age_of(*band) / of->sum.r;
    }
    for (const mt_age_band *const *band = of->first; band < of->end; band++) {
        weight += (*band)->g > 0 ? (*band)->g / of->step_bytes * log(age_of(*band) * thinning) : 0;
    }
    return weight;
}

static bool is_spread(const range *of)
{
    double older_share = older_half_gain(of) / of->sum.g;
    return age_of(of->end[-1]) >= LEAST_SPAN * age_of(*of->first) &&
           older_share >= LEAST_HALF_SHARE && older_share <= 1 - LEAST_HALF_SHARE &&
           of->sum.repeats >= LEAST_REPEATS;
}

static void consider(const range *of, mt_weighing *best)
{
    if (dies_down_at(of, DOUBTFUL_DEVIATIONS) > 0) {
        best->level_age = fmax(best->level_age, dies_down_at(of, SURE_DEVIATIONS));
        return;
    }
    if (of->sum.repeats + 1 <
        LEAST_REPEATS_PER_STEP * fmin(of->sum.g / of->step_bytes, of->sum.r)) {
        return;
    }
    double weight = weight_of(of);
    bool is_steady = weight >= MT_PROOF_WEIGHT && is_spread(of);
    if (is_steady == best->is_steady ? weight > best->weight : is_steady) {
        best->weight = weight;
        best->is_steady = is_steady;
        best->rate = of->rate;
        best->step_bytes = of->step_bytes;
        best->gain_bytes = of->sum.g;
    }
}

mt_weighing mt_ages_weigh(const mt_ages *ages)
{
    const mt_ages copy = *ages; /* another process may be scribbling on it */
    const mt_age_band *bands[MT_AGE_BANDS];
    int count = 0;
    for (int i = 0; i < MT_AGE_BANDS; i++) {
        if (copy.bands[i].r > 0) {
            bands[count++] = &copy.bands[i];
        }
    }
    mt_weighing best = {.oldest_age = count ? age_of(bands[count - 1]) : 0};
    range from = {.first = bands + count, .end = bands + count};
    while (from.first > bands) {
        add_band(&from.sum, *--from.first, 1);
        if (from.sum.g > 0) {
            measure(&from);
            consider(&from, &best);
        }
    }
    best.counted = from.sum.r;
    best.is_quiet = !count || older_half_gain(&from) <= 0;
    return best;
}
