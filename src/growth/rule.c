#include "growth/rule.h"

#include <math.h>

#include "base/kept.h"

/* Odds of about 5 to 1, which two stray samples can give. */
static const double SUSPECT_LOG_ODDS = 1.5;

/* A rise that is shorter than this may be warm-up, and a lull that is shorter may be chance. */
static const double SETTLING_REQUESTS = 256;

/* Above this many bytes a request, waiting is costly:
 * wait = SETTLING_REQUESTS / (rate / HEAVY_RATE)^3. */
static const double HEAVY_RATE = 64 << 10;

/* Few caches take this many of a worker's requests to fill, so a longer rise is called a leak. A
 * route that still gains, but not steadily, is cleared after as many. */
static const double LONG_REQUESTS = 4096;

/* A rise ends when it is MT_TELLING_STEPS steps behind. Each step that does come cancels this many
 * missing ones, so chance alone ends a true leak less than once in 10,000 steps. */
static const double STEP_CREDIT = 3;

/* These do not bear on a verdict. */
enum {
    PACE_REQUESTS = 16384,
    LOCK_SPINS = 4096,
    LOCK_MICROS = 1000000, /* a lock this old was left by a killed process */
    FINEST_INTERVAL = 1 << 10,
    FINE_SAMPLES = 16 /* per request */
};

/* Beyond any true figure, yet far from overflow. */
static const int64_t MOST = (int64_t)1 << 48;

static int64_t rounded(double value)
{
    return value > 0 ? (int64_t)fmin(value + 0.5, (double)MOST) : 0;
}

static int64_t bounded(int64_t value)
{
    return mt_min(mt_max(value, 0), MOST);
}

static bool is_sound(const mt_gains *gains)
{
    const int64_t figures[] = {gains->age,        gains->gain_bytes, gains->repeated_bytes,
                               gains->high_bytes, gains->fall_bytes, gains->streak_bytes};
    const int64_t parts_of_age[] = {gains->requests, gains->counted, gains->streak_requests};
    bool is_within = gains->requests > 0;
    for (size_t i = 0; is_within && i < MT_COUNT_OF(figures); i++) {
        is_within = figures[i] == bounded(figures[i]);
    }
    for (size_t i = 0; is_within && i < MT_COUNT_OF(parts_of_age); i++) {
        is_within = parts_of_age[i] >= 0 && parts_of_age[i] <= gains->age;
    }
    return is_within;
}

static bool try_lock(mt_growth_state *state, int64_t now)
{
    for (int spin = 0; spin < LOCK_SPINS; spin++) {
        int64_t since = MT_LOAD(state->locked_at);
        if ((!since || fabs((double)now - (double)since) > LOCK_MICROS) &&
            atomic_compare_exchange_strong(&state->locked_at, &since, now | 1)) {
            return true;
        }
    }
    return false;
}

/* The checkpoints advance whenever the count has doubled, or has grown by PACE_REQUESTS. So the
 * request rate covers the latest half to three quarters of the requests, up to a limit. */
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

/* Detects workers that are recycled. If workers last, their mean age doubles when the requests do;
 * here it has grown by less than a third. The maximum age would mislead, since one worker may
 * happen to outlast the others. */
static void watch_turnover(struct mt_growth_turnover *turnover, double requests,
                           const mt_gains *gains)
{
    turnover->age_sum += (double)gains->age * (double)gains->requests;
    if (requests >= 2 * fmax(turnover->requests, SETTLING_REQUESTS)) {
        double mean_age = turnover->age_sum / requests;
        turnover->is_recycling = turnover->mean_age > MT_LASTING_SHARE * mean_age;
        turnover->requests = requests;
        turnover->mean_age = mean_age;
    }
}

/* The least rise that stands out from this worker's fluctuation: 4/3 of its deepest fall. A random
 * walk, such as a queue or the samples of a full cache, can drift far without a fall, and needs 5
 * times. */
static double fluctuation_bytes(const mt_gains *gains)
{
    return (double)gains->fall_bytes / (gains->is_wandering ? MT_LEAST_SHARE : MT_LASTING_SHARE);
}

static void add_to_history(struct mt_growth_history *history, const mt_gains *gains)
{
    /* A new worker may run new code, and a long clean past would outvote its leak. */
    if (gains->age == gains->requests && history->is_clear) {
        *history = (struct mt_growth_history){0};
    }
    history->requests += (double)gains->requests;
    history->oldest_age = fmax(history->oldest_age, (double)gains->age);
    history->high_bytes = fmax(history->high_bytes, (double)gains->high_bytes);
    history->fluctuation_bytes = fmax(history->fluctuation_bytes, fluctuation_bytes(gains));
    watch_turnover(&history->turnover, history->requests, gains);
    mt_ages_add(&history->ages, gains);
}

static void publish(mt_growth_state *state, bool is_suspected, double rate, int64_t needed)
{
    MT_STORE(state->is_suspected, is_suspected);
    MT_STORE(state->bytes_per_request, rounded(rate));
    MT_STORE(state->requests_needed, needed);
}

/* A rise, as one of the tests has found it. */
typedef struct {
    double rate, step_bytes;
    double span_requests; /* of one worker's life */
} detected_rise;

static void start_rise(mt_growth_state *state, const detected_rise *found)
{
    if (!mt_growth_is_steady(state) || state->rise.is_retested) {
        MT_STORE(state->shown_at, MT_LOAD(state->locked_at));
    }
    /* The mean gap between steps is step / rate. A step is at least one sample at the default
     * interval, since finer sampling stops once the route is growing. */
    double gap_requests = fmax(found->step_bytes, MT_LEDGER_INTERVAL) / found->rate;
    state->rise = (struct mt_growth_rise){
        .rate = found->rate,
        .ending_requests = fmax(MT_TELLING_STEPS * gap_requests, SETTLING_REQUESTS)};
    if (MT_LOAD(state->since_reload) != MT_RELOAD_NO_LEAK) {
        MT_STORE(state->since_reload, MT_RELOAD_STILL_LEAKING);
    }
    if (found->span_requests >= LONG_REQUESTS) {
        MT_STORE(state->is_leak, true);
    }
    publish(state, false, fmax(found->rate, 1), 0);
    MT_STORE(state->verdict, MT_GROWTH_STEADY);
}

/* A leak can pause at any size. A cache fills to the same size in each generation of workers. */
static void remember_end(mt_growth_state *state, const mt_gains *last, bool was_freed)
{
    double bytes = state->history.high_bytes, before = state->last_end_bytes;
    if (was_freed || fmin(bytes, before) > MT_LASTING_SHARE * fmax(bytes, before)) {
        state->warm_up_age = (double)last->age;
        state->warm_up_bytes = bytes;
    }
    state->last_end_bytes = bytes;
}

static void end_rise(mt_growth_state *state, const mt_gains *last, bool was_freed)
{
    bool was_reloaded = MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY;
    if (!was_reloaded) {
        remember_end(state, last, was_freed);
    }
    state->history = (struct mt_growth_history){0};
    MT_STORE(state->since_reload, was_reloaded ? MT_RELOAD_PAUSED : MT_RELOAD_NO_LEAK);
    MT_STORE(state->is_leak, false);
    MT_STORE(state->verdict, MT_GROWTH_NONE);
    publish(state, false, 0, 0);
}

/* The gains of younger workers may be the warm-up of code that has been fixed. */
static bool is_among_oldest(const mt_growth_state *state, const mt_gains *gains)
{
    return (double)gains->age >= state->history.oldest_age / 2;
}

/* Recycled workers may never again live as long as an early one did. So one of the usual age can
 * complete the proof of a rise, though it does not keep one going. */
static bool can_prove_rise(const mt_growth_state *state, const mt_gains *gains)
{
    const struct mt_growth_turnover *turnover = &state->history.turnover;
    return is_among_oldest(state, gains) ||
           (!mt_growth_is_steady(state) && turnover->is_recycling &&
            (double)gains->age >= turnover->mean_age);
}

/* Whether this worker is old enough to have seen the rise, and is not a reload's new one. */
static bool has_seen_rise(const mt_growth_state *state, const mt_gains *gains)
{
    return MT_LOAD(state->since_reload) != MT_RELOAD_TOO_EARLY && is_among_oldest(state, gains);
}

/* Whether under a fifth of the rise is left. A larger fall above a leak does not clear it. */
static bool was_garbage(const mt_growth_state *state, const mt_gains *gains)
{
    double rise_bytes = fmin((double)gains->high_bytes, state->rise.rate * (double)gains->age);
    double left_bytes = (double)(gains->high_bytes - gains->fall_bytes);
    return left_bytes + MT_LEAST_GAIN_BYTES <= rise_bytes * MT_LEAST_SHARE;
}

/* Whether the gains since the rise fell behind exceed the sampling noise, whose standard deviation
 * is sqrt(bytes * interval). If so, a slower leak goes on beneath garbage or a cache that has
 * stopped rising. */
static bool has_only_slowed(const struct mt_growth_rise *rise, const mt_gains *gains)
{
    double sampling_bytes = sqrt((double)gains->high_bytes * MT_LEDGER_INTERVAL);
    double noise_bytes = fmin(sampling_bytes, (double)gains->fall_bytes) / MT_LEAST_SHARE;
    return gains->gain_bytes && rise->slow_bytes >= fmax(noise_bytes, MT_LEAST_GAIN_BYTES);
}

/* The CUSUM test never ends the rise of an application that warms up for long and in bursts. This
 * does, if after a reload the older half of the requests gain under a third of the leak's rate. */
static bool is_gone_since_reload(const mt_growth_state *state, const mt_age_test *test)
{
    return MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY &&
           test->counted / 2 >= state->rise.ending_requests && test->log_odds < SUSPECT_LOG_ODDS &&
           STEP_CREDIT * test->older_rate < state->rise.rate;
}

/* A one-sided CUSUM test of the gains against the rise's rate, in requests:
 * missing = max(missing + requests - STEP_CREDIT * gain / rate, 0). */
static void check_rise_has_ended(mt_growth_state *state, const mt_gains *gains)
{
    struct mt_growth_rise *rise = &state->rise;
    bool is_reloaded = MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY;
    double counted = (double)gains->counted, gain = (double)gains->gain_bytes;
    if (gains->gain_bytes || gains->is_overdue) {
        rise->missing_requests =
            fmax(rise->missing_requests + counted - STEP_CREDIT * gain / rise->rate, 0);
    }
    if (has_seen_rise(state, gains)) {
        bool is_on_pace = gains->gain_bytes && !(rise->missing_requests > 0);
        rise->slow_requests = is_on_pace ? 0 : rise->slow_requests + counted;
        rise->slow_bytes = is_on_pace ? 0 : rise->slow_bytes + gain;
    }
    double needed = rise->ending_requests - rise->missing_requests;
    if (needed > 0) {
        bool is_waiting = is_reloaded && !gains->gain_bytes && gains->is_overdue;
        MT_STORE(state->requests_needed,
                 is_waiting
                     ? mt_growth_requests_with_lag(rounded(rise->missing_requests), rounded(needed))
                     : 0);
    }
    else if (has_seen_rise(state, gains) && has_only_slowed(rise, gains)) {
        start_rise(state, &(detected_rise){.rate = rise->slow_bytes / rise->slow_requests});
    }
    else if (gains->is_overdue || -needed * rise->rate >= 2 * (double)gains->fall_bytes) {
        end_rise(state, gains, false);
    }
}

/* For a route that is not growing: marks it as suspected, or clears it after enough requests. */
static void check_is_clear(mt_growth_state *state, const mt_age_test *test)
{
    struct mt_growth_history *history = &state->history;
    if (test->log_odds >= SUSPECT_LOG_ODDS) {
        history->is_clear = false;
        publish(state, true, test->rate, 0);
        return;
    }
    /* Workers that are all in their start-up say nothing about a route that keeps memory. */
    double requests = history->high_bytes > 0 ? test->counted : history->requests;
    double needed = (test->has_levelled ? SETTLING_REQUESTS : LONG_REQUESTS) - requests;
    history->is_clear = requests >= LONG_REQUESTS || (needed <= 0 && !(history->high_bytes > 0));
    if (needed <= 0) {
        MT_STORE(state->verdict, MT_GROWTH_NONE);
    }
    bool is_waiting = MT_LOAD(state->verdict) == MT_GROWTH_TOO_EARLY && test->has_levelled &&
                      requests >= MT_LASTING_SHARE * history->requests;
    publish(state, false, 0,
            is_waiting ? mt_growth_requests_with_lag(rounded(requests), rounded(needed)) : 0);
}

/* Whether the rise has outlasted what may be warm-up. */
static bool has_lasted(const mt_growth_state *state, double rate, double requests, double age,
                       bool is_whole_life)
{
    /* What is faster than the leak before the reload is more likely the new workers' warm-up. */
    bool is_reloaded = MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY;
    double heaviness = (is_reloaded ? fmin(rate, state->rise.rate) : rate) / HEAVY_RATE;
    double wait = SETTLING_REQUESTS / pow(fmax(heaviness, 1), 3);
    bool is_beyond_warm_up =
        age >= 2 * state->warm_up_age || rate * requests >= 2 * state->warm_up_bytes;
    return is_beyond_warm_up && (requests >= fmax(wait, MT_TELLING_STEPS) || is_whole_life);
}

/* The pooled test is passed, and the rise is large and long enough. A rise within the fluctuation
 * needs twice the log odds. */
static bool is_proven(const mt_growth_state *state, const mt_age_test *test)
{
    return test->is_steady && test->gain_bytes >= MT_LEAST_GAIN_BYTES &&
           has_lasted(state, test->rate, test->oldest_age, test->oldest_age,
                      state->history.turnover.is_recycling) &&
           (test->rate * test->oldest_age >= state->history.fluctuation_bytes ||
            test->log_odds >= 2 * MT_PROOF_LOG_ODDS);
}

static void update_verdict(mt_growth_state *state, const mt_gains *gains)
{
    mt_age_test test = mt_ages_test(&state->history.ages, state->history.oldest_age);
    double age = (double)gains->age, streak = (double)gains->streak_requests;
    double streak_rate = streak > 0 ? (double)gains->streak_bytes / streak : 0;
    /* A worker that has outlived a reload brings a streak that the old code made. */
    if (MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY) {
        streak = fmin(streak, state->history.requests);
    }
    if (mt_growth_is_steady(state) && has_seen_rise(state, gains) && was_garbage(state, gains)) {
        end_rise(state, gains, true);
    }
    else if (gains->gain_bytes && can_prove_rise(state, gains) && is_proven(state, &test)) {
        start_rise(state, &(detected_rise){test.rate, test.step_bytes,
                                           test.oldest_age - test.youngest_age});
    }
    else if (gains->gain_bytes && is_among_oldest(state, gains) && streak_rate > 0 &&
             has_lasted(state, streak_rate, streak, age, false) &&
             (double)gains->streak_bytes >= fluctuation_bytes(gains)) {
        start_rise(state, &(detected_rise){streak_rate, 0, streak});
    }
    else if (is_gone_since_reload(state, &test)) {
        end_rise(state, gains, false);
    }
    else if (mt_growth_is_steady(state)) {
        check_rise_has_ended(state, gains);
    }
    else {
        /* A suspect stays one while the workers of a reload are young. */
        test = test.has_older ? mt_ages_test(&state->history.ages, INFINITY) : test;
        check_is_clear(state, &test);
    }
}

/* A reload discards the history of a growing route, so that the new workers must show the growth by
 * themselves. Any other route keeps its history, whose bins count again as the new workers reach
 * those ages. */
static void notice_reload(mt_growth_state *state, int64_t now)
{
    if (state->reloads_seen == MT_LOAD(state->reloads)) {
        return;
    }
    state->reloads_seen = MT_LOAD(state->reloads);
    state->history.oldest_age = 0;
    if (!mt_growth_is_steady(state)) {
        return;
    }
    MT_STORE(state->reloaded_at, now);
    if (!state->rise.is_retested) {
        state->rise.is_retested = true;
        state->rise.missing_requests = 0;
        state->history = (struct mt_growth_history){0};
    }
}

void mt_growth_add(mt_growth_state *state, const mt_gains *gains, int64_t now)
{
    if (!is_sound(gains) || !try_lock(state, now)) {
        return;
    }
    notice_reload(state, now);
    count_requests(state, gains->requests, now);
    add_to_history(&state->history, gains);
    update_verdict(state, gains);
    atomic_store(&state->locked_at, 0);
}

/* A file's change is the fix only if shown_at < changed_at <= reloaded_at. A later change is not in
 * the running workers, so nothing is known about it. */
mt_reload_outcome mt_growth_outcome(const mt_growth_state *state, int64_t outcome, int64_t shown_at)
{
    outcome = mt_min(bounded(outcome), MT_RELOAD_PAUSED);
    int64_t changed_at = MT_LOAD(state->changed_at);
    if (outcome != MT_RELOAD_PAUSED || changed_at <= shown_at) {
        return (mt_reload_outcome)outcome;
    }
    return changed_at <= MT_LOAD(state->reloaded_at) ? MT_RELOAD_FIXED : MT_RELOAD_NO_LEAK;
}

void mt_growth_reload(mt_growth_state *state)
{
    MT_ADD(state->reloads, 1);
    if (mt_growth_is_steady(state)) {
        MT_STORE(state->since_reload, MT_RELOAD_TOO_EARLY);
        MT_STORE(state->requests_needed, 0);
    }
    else if (mt_growth_outcome(state, MT_LOAD(state->since_reload), MT_LOAD(state->shown_at)) !=
             MT_RELOAD_PAUSED) {
        MT_STORE(state->since_reload, MT_RELOAD_NO_LEAK);
    }
}

mt_growth_answer mt_growth_answer_of(const mt_growth_state *state)
{
    int64_t requests = bounded(MT_LOAD(state->requests));
    return (mt_growth_answer){
        .verdict = (mt_growth_verdict)mt_min(bounded(MT_LOAD(state->verdict)), MT_GROWTH_STEADY),
        .is_suspected = MT_LOAD(state->is_suspected) != 0,
        .is_leak = mt_growth_is_steady(state) && MT_LOAD(state->is_leak),
        .since_reload =
            mt_growth_outcome(state, MT_LOAD(state->since_reload), MT_LOAD(state->shown_at)),
        .requests_needed = requests ? bounded(MT_LOAD(state->requests_needed))
                                    : mt_growth_requests_with_lag(0, rounded(SETTLING_REQUESTS)),
        .bytes_per_request = bounded(MT_LOAD(state->bytes_per_request)),
        .requests = requests,
        .pace_requests = requests - bounded(MT_LOAD(state->older.requests)),
        .pace_start = MT_LOAD(state->older.time)};
}

int64_t mt_growth_sampling_interval(const mt_growth_state *state, int64_t heap_bytes)
{
    bool is_undecided =
        MT_LOAD(state->is_suspected) || MT_LOAD(state->since_reload) == MT_RELOAD_TOO_EARLY;
    int64_t interval = mt_max(heap_bytes / FINE_SAMPLES, FINEST_INTERVAL);
    interval = mt_max(interval, MT_LOAD(state->bytes_per_request));
    return is_undecided && interval < MT_LEDGER_INTERVAL ? interval : 0;
}
