#include "growth/rule.h"

#include <math.h>

#include "base/kept.h"

/* Odds of about 5 to 1, which two stray samples can give. */
static const double SUSPECT_WEIGHT = 1.5;

/* Less than this, over all workers, is not worth a verdict. */
static const double LEAST_GAIN_BYTES = 128 << 10;

/* In young workers, steady gains may be a cache that fills. They count all the same if they are
 * large, per request or per worker, or if workers are replaced before they grow any older. */
static const double WARM_UP_AGE = 256, WARM_UP_BYTES = 8 << 20;
static const double HEAVY_RATE = 96 << 10, HEAVY_GAIN_BYTES = 2 << 20;
static const double LEAST_TURNOVER_REQUESTS = 1024, TURNOVERS = 3, TURNOVER_WORKERS = 64;

/* While the requests double, so does the mean age of workers that last. If more keep joining them,
 * it still rises by more than this. */
static const double LEAST_AGEING = 1.3;

/* What has fallen once can fall again. So each worker must have risen by more than its falls,
 * unless the evidence is overwhelming. A heap that is collected when it has doubled passes. What
 * wanders, as a queue or the samples of a full cache do, can go far without a fall. */
static const double RISE_PER_FALL = 1.25, RISE_PER_WANDERING_FALL = 6, OVERWHELMING_WEIGHT = 18;

/* A route is cleared after the first figure if it is quiet, and else after the second. */
static const double QUIET_REQUESTS = 256, PATIENT_REQUESTS = 4096;

/* A crowd of young workers can serve that many with every gain excused. So a route that keeps
 * anything needs this many requests that count, and if it gains, workers of this age. */
static const double LEAST_COUNTED_REQUESTS = 128, TELLING_AGE = 10;

/* A leak has ended when this many of its steps have not come. One that does come makes up for a
 * few, so chance alone ends a leak less than once in 10,000 steps. */
static const double MISSING_STEPS = 12, GAIN_CREDIT = 3;

/* A worker that is left with this part of its rise held garbage. The rise must be many samples. */
static const double EMPTIED_PART = 8, LEAST_EMPTIED_BYTES = 1 << 20;

/* A sampled figure deviates by the root of itself times the interval, anew as a cache turns. */
static const double NOISE_DEVIATIONS = 4;

/* A trial that has seen gains die down starts again, so that the past cannot outvote a new leak. */
static const double LONG_TRIAL_REQUESTS = 16384;

enum {
    PACE_REQUESTS = 16384,
    BUSY_SPINS = 4096,
    BUSY_MICROS = 1000000, /* a holder that has not let go by then was killed */
    FINEST_INTERVAL = 1 << 10,
    FINE_SAMPLES = 16 /* per request */
};

/* Beyond any true figure, yet far from overflow. */
static const int64_t MOST = (int64_t)1 << 48;

static int64_t whole(double value)
{
    return value > 0 ? (int64_t)fmin(value + 0.5, (double)MOST) : 0;
}

static int64_t bounded(int64_t value)
{
    return mt_min(mt_max(value, 0), MOST);
}

static bool is_sound(const mt_growth_evidence *evidence)
{
    const int64_t figures[] = {evidence->age, evidence->gain_bytes, evidence->top_bytes,
                               evidence->fall_bytes, evidence->climb_bytes};
    const int64_t parts_of_age[] = {evidence->requests, evidence->counted, evidence->pause_requests,
                                    evidence->repeats, evidence->climb_requests};
    bool is_within = evidence->requests > 0;
    for (size_t i = 0; is_within && i < MT_COUNT_OF(figures); i++) {
        is_within = figures[i] == bounded(figures[i]);
    }
    for (size_t i = 0; is_within && i < MT_COUNT_OF(parts_of_age); i++) {
        is_within = parts_of_age[i] >= 0 && parts_of_age[i] <= evidence->age;
    }
    return is_within;
}

static bool take_turn(mt_growth_state *state, int64_t now)
{
    for (int spin = 0; spin < BUSY_SPINS; spin++) {
        int64_t since = MT_LOAD(state->busy_since);
        if ((!since || fabs((double)now - (double)since) > BUSY_MICROS) &&
            atomic_compare_exchange_strong(&state->busy_since, &since, now | 1)) {
            return true;
        }
    }
    return false;
}

/* The pace is measured over the latest half to three quarters of the requests, up to a limit. */
static void count_requests(mt_growth_state *state, int64_t more, int64_t now)
{
    int64_t requests = bounded(MT_LOAD(state->requests)) + more;
    int64_t newer = bounded(MT_LOAD(state->newer.requests));
    MT_STORE(state->requests, requests);
    if (requests - newer >= mt_min(newer, PACE_REQUESTS)) {
        MT_STORE(state->older.requests, newer);
        MT_STORE(state->older.time, MT_LOAD(state->newer.time));
        MT_STORE(state->newer.requests, requests);
        MT_STORE(state->newer.time, now);
    }
}

/* By the mean, since one worker that happens to outlast the others does not show that they age. */
static void follow_ageing(struct mt_growth_ageing *ageing, double requests,
                          const mt_growth_evidence *evidence)
{
    ageing->age_sum += (double)evidence->age * (double)evidence->requests;
    if (requests >= 2 * ageing->checked_requests) {
        double mean_age = ageing->age_sum / requests;
        if (mean_age > LEAST_AGEING * ageing->checked_age) {
            ageing->requests = requests;
        }
        ageing->checked_requests = requests;
        ageing->checked_age = mean_age;
    }
}

static void add_to_trial(struct mt_growth_trial *trial, const mt_growth_evidence *evidence)
{
    trial->requests += (double)evidence->requests;
    trial->top_bytes = fmax(trial->top_bytes, (double)evidence->top_bytes);
    double fading = exp(-(double)evidence->requests / LONG_TRIAL_REQUESTS);
    double factor = evidence->is_wandering ? RISE_PER_WANDERING_FALL : RISE_PER_FALL;
    trial->doubt_bytes = fmax(trial->doubt_bytes * fading, factor * (double)evidence->fall_bytes);
    if ((double)evidence->age > trial->oldest_age * M_SQRT2) {
        trial->oldest_age = (double)evidence->age;
    }
    follow_ageing(&trial->ageing, trial->requests, evidence);
    mt_ages_add(&trial->ages, evidence);
}

/* How many times its present length the trial needs before steady gains are not warm-up. */
static double youth(const mt_growth_state *state, const mt_weighing *found)
{
    const struct mt_growth_trial *trial = &state->trial;
    bool is_heavy = found->rate >= HEAVY_RATE && found->gain_bytes >= HEAVY_GAIN_BYTES;
    double bytes = fmax(is_heavy ? 0 : WARM_UP_BYTES, 2 * state->warm_up_bytes);
    double turnover = fmax(fmax(LEAST_TURNOVER_REQUESTS, TURNOVERS * trial->ageing.requests),
                           TURNOVER_WORKERS * state->warm_up_age);
    double by_age = fmax(WARM_UP_AGE, 2 * state->warm_up_age) / found->oldest_age;
    return fmin(fmin(by_age, bytes / (found->rate * found->oldest_age)),
                turnover / trial->requests);
}

static void learn_warm_up(mt_growth_state *state, double age, double bytes)
{
    state->warm_up_age = fmax(state->warm_up_age, age);
    state->warm_up_bytes = fmax(state->warm_up_bytes, bytes);
}

static void publish(mt_growth_state *state, bool is_suspected, double rate, double needed)
{
    MT_STORE(state->is_suspected, is_suspected);
    MT_STORE(state->bytes_per_request, whole(rate));
    MT_STORE(state->requests_needed, whole(needed));
}

static void convict(mt_growth_state *state, double rate, double pause, double proof)
{
    state->leak = (struct mt_growth_leak){
        .rate = rate, .pause_requests = pause, .proof_requests = fmax(proof, QUIET_REQUESTS)};
    if (MT_LOAD(state->since_reload) != MT_RELOAD_NO_LEAK) {
        MT_STORE(state->since_reload, MT_RELOAD_STILL_LEAKING);
    }
    publish(state, false, fmax(rate, 1), 0);
    MT_STORE(state->verdict, MT_GROWTH_STEADY);
}

/* The ledger's samples are steps too, however finely the evidence was sampled. */
static void convict_by_steps(mt_growth_state *state, double rate, double step_bytes)
{
    double gap_requests = fmax(step_bytes, MT_LEDGER_INTERVAL) / rate;
    convict(state, rate, GAIN_CREDIT * gap_requests, MISSING_STEPS * gap_requests);
}

/* A worker that had grown and then stopped shows a warm-up. One that never grew shows a fix. */
static void acquit(mt_growth_state *state, const mt_growth_evidence *last)
{
    bool never_grew = last->pause_requests > last->age / 2 &&
                      (double)last->top_bytes < state->leak.rate * (double)last->age / 16;
    bool is_fixed = never_grew || MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY;
    if (!is_fixed) {
        learn_warm_up(state, (double)(last->age - last->pause_requests), (double)last->top_bytes);
    }
    state->trial = (struct mt_growth_trial){0};
    MT_STORE(state->since_reload, is_fixed ? MT_RELOAD_FIXED : MT_RELOAD_NO_LEAK);
    MT_STORE(state->verdict, MT_GROWTH_NONE);
    publish(state, false, 0, 0);
}

/* The gains of younger workers may be the warm-up of code that has been fixed. */
static bool is_among_oldest(const mt_growth_state *state, const mt_growth_evidence *evidence)
{
    return (double)evidence->age >= state->trial.oldest_age / 2;
}

/* What was given back has not leaked. A leak is not cleared by a larger fall above it. */
static bool was_garbage(const mt_growth_state *state, const mt_growth_evidence *evidence)
{
    double rise_bytes = fmin((double)evidence->top_bytes, state->leak.rate * (double)evidence->age);
    double left_bytes = (double)(evidence->top_bytes - evidence->fall_bytes);
    return rise_bytes >= LEAST_EMPTIED_BYTES && left_bytes <= rise_bytes / EMPTIED_PART &&
           is_among_oldest(state, evidence) && MT_LOAD(state->since_reload) != MT_RELOAD_TOO_EARLY;
}

/* A leak goes on when the garbage or the cache that seemed part of it has stopped rising. */
static bool has_only_slowed(mt_growth_state *state, const mt_growth_evidence *evidence)
{
    struct mt_growth_leak *leak = &state->leak;
    if (!is_among_oldest(state, evidence) || MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY) {
        return false;
    }
    bool is_on_pace = evidence->gain_bytes && !(leak->quiet_requests > 0);
    leak->slow_requests = is_on_pace ? 0 : leak->slow_requests + (double)evidence->requests;
    leak->slow_bytes = is_on_pace ? 0 : leak->slow_bytes + (double)evidence->gain_bytes;
    double noise_bytes =
        fmin(NOISE_DEVIATIONS * sqrt((double)evidence->top_bytes * MT_LEDGER_INTERVAL),
             RISE_PER_WANDERING_FALL * (double)evidence->fall_bytes);
    return evidence->gain_bytes && leak->slow_bytes >= fmax(noise_bytes, LEAST_GAIN_BYTES);
}

/* Arrays that double and heaps that are collected gain in bursts, all workers at once. So a
 * worker's pause speaks against a leak only when it is longer than the leak's own pauses. */
static void hear_defence(mt_growth_state *state, const mt_growth_evidence *evidence)
{
    struct mt_growth_leak *leak = &state->leak;
    double age = (double)evidence->age;
    double regrowth = 2 * (double)evidence->fall_bytes / leak->rate;
    double patience = fmin(fmax(fmax(leak->pause_requests, regrowth), age / 8), age * 2 / 3);
    if (evidence->gain_bytes || (double)evidence->pause_requests >= patience) {
        double credit = GAIN_CREDIT * (double)evidence->gain_bytes / leak->rate;
        leak->quiet_requests = fmax(leak->quiet_requests + (double)evidence->counted - credit, 0);
    }
    /* A climb's rate comes from a few steps. A stretch with many of them knows better. */
    if ((double)evidence->counted >= leak->proof_requests && !(leak->quiet_requests > 0) &&
        evidence->gain_bytes >= evidence->counted) {
        MT_STORE(state->bytes_per_request, evidence->gain_bytes / mt_max(evidence->counted, 1));
    }
    double needed = leak->proof_requests - leak->quiet_requests;
    if (has_only_slowed(state, evidence) && !(needed > 0)) {
        convict_by_steps(state, leak->slow_bytes / leak->slow_requests, 0);
    }
    /* Under garbage, a stretch gains little if it happens to end just before the next high. */
    else if (!(needed + (evidence->gain_bytes ? regrowth : 0) > 0)) {
        acquit(state, evidence);
    }
    else if (MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY) {
        MT_STORE(state->requests_needed, whole(fmax(needed, 1)));
    }
}

/* How many more requests it takes before the lack of a steady gain means anything. */
static double requests_to_clear(const struct mt_growth_trial *trial, const mt_weighing *found)
{
    bool is_calm = found->is_quiet || found->level_age > 0;
    double needed = (is_calm ? QUIET_REQUESTS : PATIENT_REQUESTS) - trial->requests;
    if (!(trial->top_bytes > 0)) {
        return needed;
    }
    bool is_telling = is_calm || found->oldest_age >= TELLING_AGE;
    return fmax(needed, LEAST_COUNTED_REQUESTS - (is_telling ? found->counted : 0));
}

static void judge_unproven(mt_growth_state *state, const mt_weighing *found)
{
    struct mt_growth_trial *trial = &state->trial;
    if (found->weight >= SUSPECT_WEIGHT) {
        double times = fmax(MT_PROOF_WEIGHT / found->weight, youth(state, found));
        publish(state, true, found->rate, fmax(times - 1, 0.25) * trial->requests);
        return;
    }
    double needed = requests_to_clear(trial, found);
    if (needed <= 0) {
        MT_STORE(state->verdict, MT_GROWTH_NONE);
    }
    publish(state, false, 0, MT_LOAD(state->verdict) == MT_GROWTH_NONE ? 0 : needed);
    if (found->level_age > 0 && trial->requests >= LONG_TRIAL_REQUESTS) {
        learn_warm_up(state, found->level_age, trial->top_bytes);
        *trial = (struct mt_growth_trial){0};
    }
}

static bool is_proven(const mt_growth_state *state, const mt_weighing *found)
{
    return found->is_steady && found->gain_bytes >= LEAST_GAIN_BYTES && youth(state, found) <= 1 &&
           (found->rate * found->oldest_age >= state->trial.doubt_bytes ||
            found->weight >= OVERWHELMING_WEIGHT);
}

static void judge(mt_growth_state *state, const mt_growth_evidence *evidence)
{
    mt_weighing found = mt_ages_weigh(&state->trial.ages);
    double climb_bytes = (double)evidence->climb_bytes, wait = (double)evidence->climb_requests;
    bool is_climbing = climb_bytes > 0 && wait > 0;
    bool is_news =
        !mt_growth_is_steady(state) || (evidence->gain_bytes && is_among_oldest(state, evidence));
    if (mt_growth_is_steady(state) && was_garbage(state, evidence)) {
        acquit(state, evidence);
    }
    else if (is_climbing && evidence->is_doubling) {
        convict(state, climb_bytes / wait, wait * 3 / 2, wait / 4);
    }
    else if (is_proven(state, &found) && is_news) {
        convict_by_steps(state, found.rate, found.step_bytes);
    }
    else if (is_climbing) {
        convict_by_steps(state, climb_bytes / wait, climb_bytes / MT_TRACK_MARKS);
    }
    else if (mt_growth_is_steady(state)) {
        hear_defence(state, evidence);
    }
    else {
        judge_unproven(state, &found);
    }
}

void mt_growth_add(mt_growth_state *state, const mt_growth_evidence *evidence, int64_t now)
{
    if (!is_sound(evidence) || !take_turn(state, now)) {
        return;
    }
    if (state->reloads_seen != MT_LOAD(state->reloads)) {
        state->reloads_seen = MT_LOAD(state->reloads);
        state->trial = (struct mt_growth_trial){0};
        state->leak.quiet_requests = 0;
    }
    count_requests(state, evidence->requests, now);
    add_to_trial(&state->trial, evidence);
    judge(state, evidence);
    atomic_store(&state->busy_since, 0);
}

void mt_growth_reload(mt_growth_state *state)
{
    bool is_growing = mt_growth_is_steady(state);
    MT_ADD(state->reloads, 1);
    MT_STORE(state->since_reload, is_growing ? MT_RELOAD_TOO_EARLY : MT_RELOAD_NO_LEAK);
    if (is_growing) {
        MT_STORE(state->requests_needed, whole(QUIET_REQUESTS));
    }
}

mt_growth_answer mt_growth_answer_of(const mt_growth_state *state)
{
    int64_t requests = bounded(MT_LOAD(state->requests));
    return (mt_growth_answer){
        (mt_growth_verdict)mt_min(bounded(MT_LOAD(state->verdict)), MT_GROWTH_STEADY),
        MT_LOAD(state->is_suspected) != 0,
        (mt_reload_outcome)mt_min(bounded(MT_LOAD(state->since_reload)), MT_RELOAD_FIXED),
        requests ? bounded(MT_LOAD(state->requests_needed)) : whole(QUIET_REQUESTS),
        bounded(MT_LOAD(state->bytes_per_request)),
        requests,
        requests - bounded(MT_LOAD(state->older.requests)),
        MT_LOAD(state->older.time)};
}

int64_t mt_growth_interval(const mt_growth_state *state, int64_t heap_bytes)
{
    bool is_open =
        MT_LOAD(state->is_suspected) || MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY;
    int64_t interval = mt_max(heap_bytes / FINE_SAMPLES, FINEST_INTERVAL);
    bool would_help = MT_LOAD(state->bytes_per_request) < interval && interval < MT_LEDGER_INTERVAL;
    return is_open && would_help ? interval : 0;
}
