#include "account/apply_policy.h"

#include "account/quota.h"
#include "account/calls.h"
#include "account/cohorts.h"
#include "base/clock.h"

enum {
    /* The sampling interval starts at peak / PEAK_SAMPLES. If the request churns, it widens to at
     * most peak / FEWEST_PEAK_SAMPLES. */
    PEAK_SAMPLES = 128,
    FEWEST_PEAK_SAMPLES = 32,
    EARLIEST_START_DIVISOR = 16, /* a first spike is captured from greedy_bytes / this */
    FINEST_PEAK_INTERVAL = 4 << 10,
    FINEST_LEAK_INTERVAL = 1 << 10, /* bytes; a floor, since a ticket may be forged */
    WIDEST_INTERVAL = 1 << 30,
    /* Stacks that cover less than peak / this may all miss the cause, and are not sent. */
    LEAST_COVERAGE_DIVISOR = 3,
    /* Hooking each of a script's allocations costs about its run time / this, besides the
     * stacks. */
    SLOWDOWN_DIVISOR = 16,
    MOST_SLOWDOWN_MICROS = 20000
};

/* The highest peaks that this worker has captured: of requests that were not greedy, and of those
 * that were. */
static mt_word highest_ordinary_bytes, highest_bytes;

/* The size at which capture starts: 9/8 of this worker's highest ordinary peak, kept between
 * greedy_bytes / 16 and greedy_bytes. It is early, because what was allocated before has no
 * stacks. */
static int64_t unusual_bytes(const mt_orders *orders)
{
    int64_t above_usual = MT_LOAD(highest_ordinary_bytes) / 8 * 9;
    return mt_min(mt_max(above_usual, orders->greedy_bytes / EARLIEST_START_DIVISOR),
                  orders->greedy_bytes);
}

static int64_t spike_from_bytes(const mt_orders *orders)
{
    return orders->spike_from_bytes ? orders->spike_from_bytes : unusual_bytes(orders);
}

/* A captured request that was not greedy raises the starting size by 1/8 or more, so that happens
 * only O(log n) times. The rise is at most about twofold, since that request may only have loaded
 * the application. */
static void note_ordinary_peak(const mt_orders *orders, int64_t peak_bytes)
{
    int64_t start = unusual_bytes(orders);
    mt_raise(&highest_ordinary_bytes,
             mt_min(mt_max(peak_bytes, orders->spike_from_bytes ? 0 : start), 2 * start));
}

static void set_sampling_interval(mt_account *account)
{
    mt_capture *capture = &account->capture;
    const mt_orders *orders = &account->orders;
    int64_t widest = orders->profile.interval ? orders->profile.interval : WIDEST_INTERVAL;
    int64_t interval = capture->seeks_leak
                           ? mt_min(mt_max(orders->leak_interval, FINEST_LEAK_INTERVAL), widest)
                           : widest;
    if (capture->peak_since) {
        int64_t bytes = mt_max(mt_meter_running_bytes(&account->meter), orders->greedy_bytes / 2);
        interval = mt_min(interval, mt_max(bytes / PEAK_SAMPLES, FINEST_PEAK_INTERVAL));
        widest = mt_min(widest, mt_max(bytes / FEWEST_PEAK_SAMPLES, FINEST_PEAK_INTERVAL));
    }
    account->meter.quick_pool = NULL;
    mt_capture_tune(capture, interval, widest, capture->peak_since || orders->profile.interval);
}

void mt_policy_on_alarm(mt_account *account)
{
    mt_capture *capture = &account->capture;
    if (account->orders.greedy_bytes && !capture->peak_since) {
        int64_t bytes = mt_meter_running_bytes(&account->meter);
        int64_t from_bytes = spike_from_bytes(&account->orders);
        if (bytes < from_bytes) {
            account->meter.alarm_bytes = mt_min(account->meter.alarm_bytes, from_bytes);
        }
        /* Capture beyond the quota if this size is 25 % above any peak captured so far. That can
         * happen only O(log n) times. */
        else if (mt_quota_allows(mt_spike_quota(&account->orders)) ||
                 bytes > MT_LOAD(highest_bytes) / 4 * 5) {
            capture->peak_since = mt_now();
        }
    }
    if (capture->peak_since) {
        set_sampling_interval(account);
    }
}

/* A script that fits in its interpreter's cached chunks maps nothing and raises no alarm, so it has
 * to be captured from its start. */
static bool may_spike_unseen(const mt_orders *orders)
{
    return orders->greedy_bytes && orders->spike_from_bytes &&
           orders->spike_from_bytes <= mt_capture_cached_bytes() / 2 &&
           mt_quota_allows(MT_FOR_KNOWN_SPIKES);
}

void mt_policy_apply_now(mt_account *account)
{
    mt_capture *capture = &account->capture;
    const mt_orders *orders = &account->orders;
    capture->seeks_leak =
        orders->leak_interval && (capture->seeks_leak || (!mt_cohort_is_waiting(orders->suspect) &&
                                                          mt_quota_allows(MT_FOR_LEAKS)));
    capture->peak_since = orders->greedy_bytes ? capture->peak_since : 0;
    if (!capture->peak_since && may_spike_unseen(orders)) {
        capture->peak_since = mt_now();
    }
    if (orders->ledger_interval) {
        mt_restart_countdown(mt_ledger_interval());
    }
    if (capture->interval || capture->seeks_leak || orders->profile.interval) {
        set_sampling_interval(account);
    }
    mt_policy_on_alarm(account);
    if (orders->profile.cpu_reasons && mt_enter()) {
        mt_capture_time(account, true);
        mt_leave();
    }
}

void mt_policy_on_block(mt_account *account, const void *block, int64_t size)
{
    if (mt_cohort_wants_block(account->orders.suspect, size) && mt_quota_allows(MT_FOR_LEAKS)) {
        mt_capture_large(&account->capture, block, size);
    }
}

void mt_policy_on_refusal(mt_account *account, int64_t size)
{
    mt_capture *capture = &account->capture;
    if (account->orders.greedy_bytes && !capture->is_refused && size > 0) {
        capture->is_refused = true;
        capture->peak_since = capture->peak_since ? capture->peak_since : mt_now();
        set_sampling_interval(account);
        mt_capture_whole(capture, MT_SCRIPT, size);
    }
}

void mt_policy_on_program(mt_account *account, int64_t size)
{
    mt_capture *capture = &account->capture;
    if (account->orders.greedy_bytes && size >= account->orders.greedy_bytes &&
        size > capture->peak_bytes) {
        capture->peak_since = capture->peak_since ? capture->peak_since : mt_now();
        set_sampling_interval(account);
        mt_capture_program(capture, size);
    }
}

static void explain_peak(const mt_account *account, const mt_outcome *outcome, mt_top_stacks *top)
{
    const mt_capture *capture = &account->capture;
    bool is_greedy = capture->is_refused || outcome->peak_bytes >= account->orders.greedy_bytes;
    int64_t slowdown = (mt_now() - capture->peak_since) / SLOWDOWN_DIVISOR;
    mt_quota_spend(mt_spike_quota(&account->orders),
                   mt_max(mt_min(slowdown, MOST_SLOWDOWN_MICROS), 0));
    if (is_greedy) {
        mt_raise(&highest_bytes, outcome->peak_bytes);
    }
    else {
        note_ordinary_peak(&account->orders, outcome->peak_bytes);
    }
    /* A death that was not captured still has the line at which it died. */
    bool is_covered =
        capture->is_refused || capture->peak_bytes >= outcome->peak_bytes / LEAST_COVERAGE_DIVISOR;
    if (!is_greedy || !outcome->route || !is_covered) {
        return;
    }
    *top = (mt_top_stacks){
        MT_AT_PEAK, .batch = {.blocks = capture->samples, .is_fatal = account->meter.is_exhausted}};
    mt_top_stacks_fill(top, capture->aggregates);
    /* Sampling error can put the total above the measured peak. Scale it down to that. */
    if (!capture->is_refused && top->batch.total_bytes > outcome->peak_bytes) {
        double scale = (double)outcome->peak_bytes / (double)top->batch.total_bytes;
        for (int i = 0; i < top->count; i++) {
            top->stacks[i].bytes = (int64_t)((double)top->stacks[i].bytes * scale);
        }
        top->batch.total_bytes = outcome->peak_bytes;
    }
}

void mt_policy_finish(mt_account *account, const mt_outcome *outcome)
{
    mt_capture *capture = &account->capture;
    mt_top_stacks peak = {0}, leak = {0};
    bool is_shared = account->orders.suspect == MT_OTHER_SUSPECT && !outcome->is_dropped;
    uint64_t leak_route = is_shared ? MT_OTHER_ROUTE : outcome->route;
    mt_capture_time(account, false);
    if (!outcome->is_dropped) {
        mt_sites_send(account, outcome->route);
    }
    pthread_mutex_lock(&mt_the_ledger.lock);
    if (capture->peak_since) {
        explain_peak(account, outcome, &peak);
    }
    if (account->orders.leak_interval && leak_route) {
        mt_cohort_add(leak_route, account, &leak);
    }
    while (capture->aggregates) {
        mt_sites_take_over(capture->aggregates);
        mt_aggregate_drop(&capture->aggregates);
    }
    while (capture->cpu_times) {
        mt_aggregate_drop(&capture->cpu_times);
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
    *capture = (mt_capture){0};
    account->orders = (mt_orders){0};
    mt_top_stacks_send(&peak, outcome->route);
    mt_top_stacks_send(&leak, leak_route);
}

void mt_policy_restart(void)
{
    mt_quota_restart();
    mt_calls_restart();
    mt_aggregates_restart();
    mt_sites_restart();
    mt_cohorts_restart();
}
