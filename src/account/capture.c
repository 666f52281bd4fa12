#include "account/capture.h"

#include <errno.h>
#include <string.h>

#include "account/quota.h"
#include "account/calls.h"
#include "account/sampling.h"
#include "account/side_stack.h"
#include "base/clock.h"

enum {
    /* After this many samples the interval doubles, up to `widest`. */
    SAMPLES_PER_INTERVAL = 512,
    LONGEST_SAMPLE_MICROS = 200 /* one that seems to take longer has waited for the CPU */
};

static mt_capture_hooks hooks;

/* For systematic sampling: the running sum of probabilities, in units of 2^-32. A sample is taken
 * when it wraps. It starts at random, or young workers would be biased. */
static _Atomic uint32_t probability_sum;

void mt_captures_start(const mt_capture_hooks *given)
{
    hooks = *given;
    uint64_t seed = (uint64_t)mt_now();
    probability_sum = (uint32_t)(mt_random(&seed) * UINT32_MAX);
}

int64_t mt_capture_cached_bytes(void)
{
    return hooks.cached_bytes ? hooks.cached_bytes() : 0;
}

void mt_capture_tune(mt_capture *capture, int64_t interval, int64_t widest, bool takes_transient)
{
    bool begins_transient = takes_transient && !capture->takes_transient;
    capture->interval = interval;
    capture->widest = widest;
    capture->takes_transient = takes_transient;
    /* Geometric gaps have no memory, so a countdown can start afresh at any time. */
    mt_restart_countdown(mt_min(interval, mt_ledger_interval()));
    capture->countdown = mt_sampling_gap(&mt_thread.random, interval);
    if (begins_transient && hooks.began) {
        hooks.began();
    }
}

void mt_capture_time(mt_account *account, bool is_on)
{
    if (account->capture.is_timed && !is_on) {
        hooks.end_cpu(account);
    }
    account->capture.is_timed = is_on && (account->capture.is_timed || hooks.begin_cpu());
}

/* ceil(log2(size)), and at least 1. */
static uint16_t size_bits(int64_t size)
{
    return size <= 2 ? 1 : (uint16_t)(64 - __builtin_clzll((uint64_t)size - 1));
}

typedef struct {
    mt_capture *capture;
    const char *tag;
    mt_stack_use use;
    mt_origin origin;
} new_sample;

/* Fills in the origin, and returns with the lock of mt_the_ledger. */
static void find_origin(void *argument)
{
    new_sample *sample = argument;
    const mt_capture *capture = sample->capture;
    mt_origin *origin = &sample->origin;
    const mt_profile_orders *orders = &mt_thread.account->orders.profile;
    bool is_profiled = orders->interval;
    char string[MT_LABEL_SIZE] = "";
    mt_stack stack;
    hooks.take_stack(&stack);
    if (is_profiled && capture->text && mt_events.describe) {
        mt_events.describe(capture->text, strnlen(capture->text, capture->text_limit),
                           orders->strings == MT_SHOW_STRINGS, string);
    }
    pthread_mutex_lock(&mt_the_ledger.lock);
    if (!capture->samples) {
        mt_calls_make_room();
    }
    origin->stack = mt_calls_store(&stack, sample->use);
    origin->class_name = mt_calls_store_label(origin->stack, is_profiled ? sample->tag : NULL);
    origin->string = mt_calls_store_label(origin->stack, string);
}

/* Counts a sample, and returns its aggregate with the ledger entered; or NULL. */
static mt_aggregate *enter_sample(mt_capture *capture, mt_sample_kind kind, int64_t size,
                                  int64_t weight, const char *tag)
{
    if (!mt_enter()) {
        return NULL;
    }
    int saved = errno;
    int64_t start = mt_now();
    bool seeks_culprit = capture->seeks_leak || capture->peak_since || !weight;
    new_sample sample = {capture,
                         tag,
                         seeks_culprit ? MT_FOR_CULPRITS : MT_FOR_PROFILES,
                         {.kind = kind, .size_bits = size_bits(size)}};
    if (!mt_on_side_stack(find_origin, &sample)) {
        pthread_mutex_lock(&mt_the_ledger.lock); /* it counts without a stack */
    }
    errno = saved;
    capture->samples++;
    if (seeks_culprit) {
        mt_quota_spend(capture->peak_since ? mt_spike_quota(&mt_thread.account->orders)
                                           : MT_FOR_LEAKS,
                       mt_max(mt_min(mt_now() - start, LONGEST_SAMPLE_MICROS), 0));
    }
    mt_aggregate *aggregate = mt_aggregate_for(&capture->aggregates, &sample.origin);
    aggregate =
        aggregate ? aggregate : mt_aggregate_for(&capture->aggregates, &(mt_origin){.kind = kind});
    if (!aggregate) {
        mt_leave_ledger();
        return NULL;
    }
    if (mt_thread.account->orders.profile.interval && !aggregate->origin.class_name) {
        aggregate->profiled = mt_thread.account;
    }
    aggregate->weight += weight;
    /* Rounded at random, so that the sum stays unbiased. */
    aggregate->count += (int64_t)ceil((double)weight / (double)size - mt_random(&mt_thread.random));
    return aggregate;
}

/* What is held rises only with a sample, so the peak is at one of them. */
static void look_for_peak(mt_capture *capture)
{
    int64_t held_bytes = 0;
    for (const mt_aggregate *at = capture->aggregates; at; at = at->next) {
        held_bytes += mt_aggregate_held(at);
    }
    if (held_bytes > capture->peak_bytes) {
        capture->peak_bytes = held_bytes;
        for (mt_aggregate *at = capture->aggregates; at; at = at->next) {
            at->at_peak_bytes = mt_aggregate_held(at);
        }
    }
}

static void leave_sample(mt_capture *capture)
{
    if (capture->takes_transient) {
        look_for_peak(capture);
    }
    mt_leave_ledger();
    if (capture->samples % SAMPLES_PER_INTERVAL == 0 && capture->interval < capture->widest) {
        mt_capture_tune(capture, mt_min(2 * capture->interval, capture->widest), capture->widest,
                        capture->takes_transient);
    }
}

/* Thins the ledger's samples to the capture's interval, keeping each with probability weight / new
 * weight. They are random already, so this uses systematic sampling, whose totals have far less
 * variance than independent draws. Returns the new weight, or 0. */
static int64_t thin_systematically(int64_t size, int64_t weight, int64_t interval)
{
    int64_t wider = mt_sampling_weight(size, interval);
    if (wider <= weight) {
        return weight;
    }
    uint32_t chance = (uint32_t)((double)weight / (double)wider * UINT32_MAX);
    return atomic_fetch_add(&probability_sum, chance) > UINT32_MAX - chance ? wider : 0;
}

void mt_capture_heap(mt_capture *capture, const void *block, int64_t size, int64_t weight)
{
    weight = thin_systematically(size, weight, capture->interval);
    mt_aggregate *aggregate = weight ? enter_sample(capture, MT_HEAP, size, weight, NULL) : NULL;
    if (aggregate) {
        mt_ledger_add(&mt_the_ledger, &aggregate->persistent, MT_KEPT_HEAP, (uintptr_t)block,
                      weight);
        leave_sample(capture);
    }
}

void mt_capture_large(mt_capture *capture, const void *block, int64_t size)
{
    uintptr_t address = (uintptr_t)block, noted = capture->large.address;
    if (noted && noted != address && mt_ledger_holds(&mt_the_ledger, noted)) {
        return;
    }
    /* Its weight is 0, since the block has had its own chance of being sampled. */
    mt_aggregate *aggregate = enter_sample(capture, MT_HEAP, size, 0, NULL);
    if (aggregate) {
        capture->large = (mt_large_block){address, size, aggregate->origin.stack};
        mt_leave_ledger();
    }
}

bool mt_capture_pick(mt_capture *capture, mt_sample_kind kind, int64_t size, const char *tag,
                     uintptr_t address, bool is_lasting)
{
    capture->countdown = mt_sampling_gap(&mt_thread.random, capture->interval);
    int64_t weight =
        is_lasting || capture->takes_transient ? mt_sampling_weight(size, capture->interval) : 0;
    mt_aggregate *aggregate = weight ? enter_sample(capture, kind, size, weight, tag) : NULL;
    if (!aggregate) {
        return false;
    }
    mt_owner *owner = is_lasting ? &aggregate->persistent : &aggregate->transient;
    mt_kept_kind kept_kind = kind == MT_POOL ? MT_KEPT_POOL : MT_KEPT_HEAP;
    if (address) {
        mt_ledger_add(&mt_the_ledger, owner, kept_kind, address, weight);
    }
    else {
        mt_owner_adjust(owner, kept_kind, weight);
    }
    leave_sample(capture);
    return true;
}

void mt_capture_whole(mt_capture *capture, mt_sample_kind kind, int64_t size)
{
    mt_aggregate *aggregate = enter_sample(capture, kind, size, size, NULL);
    if (aggregate) {
        mt_owner_adjust(&aggregate->transient, MT_KEPT_HEAP, size);
        leave_sample(capture);
    }
}

void mt_capture_program(mt_capture *capture, int64_t size)
{
    mt_aggregate *aggregate = enter_sample(capture, MT_MAPPING, size, size, NULL);
    if (aggregate) {
        mt_owner_adjust(&aggregate->transient, MT_KEPT_HEAP, size);
        look_for_peak(capture);
        mt_owner_adjust(&aggregate->transient, MT_KEPT_HEAP, -size);
        leave_sample(capture);
    }
}

/* A range's weight must be a whole multiple of its length, so a mapping is picked with probability
 * 1 / n, where n = max(interval / size, 1). Returns n, or 0 if it is not picked. */
static int64_t pick_mapping(const mt_capture *capture, int64_t size)
{
    int64_t scale = mt_max(capture->interval / size, 1);
    return mt_random(&mt_thread.random) * (double)scale <= 1 ? scale : 0;
}

void mt_capture_mapping(mt_capture *capture, uintptr_t start, int64_t size)
{
    int64_t scale = pick_mapping(capture, size);
    mt_aggregate *aggregate =
        scale ? enter_sample(capture, MT_MAPPING, size, size * scale, NULL) : NULL;
    if (aggregate) {
        mt_samples_map(&aggregate->persistent, start, start + (uintptr_t)size, scale);
        leave_sample(capture);
    }
}
