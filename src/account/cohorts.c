#include "account/cohorts.h"

#include <math.h>

#include "account/growing_block.h"
#include "account/sites.h"

enum {
    COHORTS = 32,
    THREADS = 256,
    /* A cohort gathers until the leak should have left WANTED_SAMPLES samples, and half of the
     * expected bytes are there. It gives up after history / GATHERING_DIVISOR requests, kept
     * between MOST_REQUESTS and LONGEST_GATHERING. */
    WANTED_SAMPLES = 12,
    FEWEST_REQUESTS = 2,
    MOST_REQUESTS = 32,
    /* A few lingering blocks must not outweigh the leak. So if no stack has 7/8 of the bytes, the
     * wanted samples are multiplied by min(1 + history / this, MOST_SAMPLE_FACTOR). */
    HISTORY_PER_SAMPLE_FACTOR = 128,
    MOST_SAMPLE_FACTOR = 4,
    GATHERING_DIVISOR = 3,
    LONGEST_GATHERING = 1024,
    YOUNGEST_AGE = 8,
    OLDEST_AGE = 8192, /* unless the orders ask for more, or the last cohort stayed too large */
    TOO_LARGE_AGE_FACTOR = 16, /* one that stays too large is dropped at age = this * history */
    NEGLIGIBLE_DIVISOR = 8,    /* less than 1 / this of the expected bytes is not the leak */
    /* The older a cohort, the more it may exceed the expected bytes:
     * limit = expected * (GROWTH_TOLERANCE + age / this). */
    AGE_PER_TOLERANCE = 2048
};

static const double GROWTH_TOLERANCE = 1.25;

typedef struct {
    uint64_t route;
    int64_t suspect, last_use;
    int64_t history;        /* requests of the suspected route in this worker */
    int64_t requests;       /* of those, the ones that it has gathered from */
    int64_t least_requests; /* the fewest to gather from, by the last cohort's yield */
    int64_t age, check_age; /* requests since gathering ended: now, and at the next check */
    bool was_too_large;     /* at the last check: warm-up, or uncollected garbage */
    bool was_empty;         /* at the last check: no sample of the leak had lasted */
    mt_growing_block growing_block;
    bool was_divided;               /* at the last check: no stack had 7/8 of the bytes */
    uint64_t threads[THREADS / 64]; /* a bit for each that has served the route */
    mt_aggregate *aggregates;
} cohort;

MT_LARGE struct {
    int64_t uses;
    /* What each cohort asks of the next request, for reading without the lock. Of the cohorts that
     * share a suspect, only the latest to be served has it here. */
    mt_word suspects[COHORTS];
    _Atomic bool is_waiting[COHORTS];
    mt_word least_block_bytes[COHORTS]; /* 0 while no growing block is sought */
    cohort all[COHORTS];
} mt_cohorts;

/* The index of the suspect's most recently used cohort, or -1. */
static int place_of(int64_t suspect)
{
    int place = COHORTS - 1;
    while (place >= 0 && MT_LOAD(mt_cohorts.suspects[place]) != suspect) {
        place--;
    }
    return suspect ? place : -1;
}

bool mt_cohort_is_waiting(int64_t suspect)
{
    int place = place_of(suspect);
    return place >= 0 && MT_LOAD(mt_cohorts.is_waiting[place]);
}

bool mt_cohort_wants_block(int64_t suspect, int64_t size)
{
    int place = place_of(suspect);
    int64_t least = place < 0 ? 0 : MT_LOAD(mt_cohorts.least_block_bytes[place]);
    return least && size >= least;
}

static void drop_first(mt_aggregate **list)
{
    mt_sites_take_over(*list);
    mt_aggregate_drop(list);
}

static void start_over(cohort *self)
{
    while (self->aggregates) {
        drop_first(&self->aggregates);
    }
    self->requests = self->age = self->check_age = 0;
}

/* The lowest is evicted. This is LRU with a bonus for history, so that a route which gets another's
 * orders by chance does not evict a long-running cohort. */
static int64_t eviction_rank(const cohort *self)
{
    return self->last_use + self->history;
}

static cohort *find_or_open(uint64_t route, int64_t suspect)
{
    cohort *least = mt_cohorts.all;
    for (cohort *at = mt_cohorts.all; at < mt_cohorts.all + COHORTS; at++) {
        if (at->route == route && at->suspect == suspect) {
            return at;
        }
        least = eviction_rank(at) < eviction_rank(least) ? at : least;
    }
    start_over(least);
    *least = (cohort){.route = route, .suspect = suspect};
    return least;
}

/* A worker that has not lived as long as the orders ask is unlikely to live that long again. */
static bool is_gathering(const cohort *self, const mt_orders *orders)
{
    return !self->check_age && self->history >= orders->leak_age;
}

static int64_t persistent_bytes(const mt_aggregate *aggregates)
{
    int64_t bytes = 0;
    for (const mt_aggregate *at = aggregates; at; at = at->next) {
        bytes += mt_owner_bytes(&at->persistent);
    }
    return bytes;
}

static int64_t wanted_samples(const cohort *self)
{
    int64_t factor = self->was_divided ? 1 + self->history / HISTORY_PER_SAMPLE_FACTOR : 1;
    return WANTED_SAMPLES * mt_min(factor, MOST_SAMPLE_FACTOR);
}

static void gather(cohort *self, const mt_orders *orders, const mt_capture *capture)
{
    for (mt_aggregate **link = &self->aggregates; *link;) {
        if (mt_owner_bytes(&(*link)->persistent)) {
            link = &(*link)->next;
        }
        else {
            drop_first(link);
        }
    }
    for (mt_aggregate *from = capture->aggregates; from; from = from->next) {
        /* The growth that is to be explained does not count objects without a block. */
        mt_aggregate *to = mt_owner_bytes(&from->persistent) && from->origin.kind != MT_SCRIPT
                               ? mt_aggregate_for(&self->aggregates, &from->origin)
                               : NULL;
        if (to) {
            mt_sites_attach(from->site, to);
            mt_samples_transfer(&from->persistent, &to->persistent);
        }
    }
    self->requests++;
    int64_t expected = self->requests * orders->leak_bytes;
    bool has_enough = expected >= wanted_samples(self) * capture->interval &&
                      persistent_bytes(self->aggregates) >= expected / 2 &&
                      self->requests >= self->least_requests;
    int64_t most =
        mt_min(mt_max(self->history / GATHERING_DIVISOR, MOST_REQUESTS), LONGEST_GATHERING);
    if (self->requests >= (has_enough ? FEWEST_REQUESTS : most)) {
        int64_t own = self->was_too_large ? self->history : mt_min(self->history, OLDEST_AGE);
        self->check_age = mt_max(mt_max(own, orders->leak_age), YOUNGEST_AGE);
    }
}

static void check_survivors(cohort *self, const mt_orders *orders, mt_top_stacks *top)
{
    int64_t bytes = persistent_bytes(self->aggregates), samples = 0, most_bytes = 0;
    for (const mt_aggregate *at = self->aggregates; at; at = at->next) {
        samples += mt_ledger_count_blocks(&mt_the_ledger, &at->persistent) +
                   (at->persistent.bytes[MT_KEPT_MAPPED] ? self->requests : 0);
        most_bytes = mt_max(most_bytes, mt_owner_bytes(&at->persistent));
    }
    self->was_divided = most_bytes < bytes - bytes / NEGLIGIBLE_DIVISOR;
    /* One standard error below the estimate, whose relative error is 1 / sqrt(samples). */
    double at_least = samples ? (double)bytes * (1 - 1 / sqrt((double)samples)) : 0;
    double expected = (double)self->requests * (double)orders->leak_bytes;
    self->was_too_large =
        at_least > expected * (GROWTH_TOLERANCE + (double)self->age / AGE_PER_TOLERANCE);
    self->was_empty = (double)bytes < expected / NEGLIGIBLE_DIVISOR;
    if (!self->was_too_large && !self->was_empty) {
        *top = (mt_top_stacks){MT_KEPT, .batch = {.blocks = samples, .age = self->age}};
        mt_top_stacks_fill(top, self->aggregates);
    }
    /* Watching it for longer costs no stacks. */
    int64_t most_age =
        self->was_too_large ? TOO_LARGE_AGE_FACTOR * (self->history - self->age) : OLDEST_AGE;
    self->check_age *= 2;
    if (samples < wanted_samples(self) / 2 || self->age >= most_age) {
        self->least_requests = self->requests * wanted_samples(self) / mt_max(samples, 1);
        start_over(self);
    }
}

/* The route's first request in this worker may be warm-up, and so may its first on each thread. A
 * rare route has few other requests, so a thread's first is used unless it keeps over 7/4 of the
 * leak's bytes per request. */
static bool is_warming_up(cohort *self, const mt_account *request)
{
    uint64_t *threads = &self->threads[request->thread % THREADS / 64];
    uint64_t bit = (uint64_t)1 << request->thread % 64;
    int64_t bytes = *threads & bit ? 0 : persistent_bytes(request->capture.aggregates);
    *threads |= bit;
    return !self->history || bytes > request->orders.leak_bytes / 4 * 7;
}

void mt_cohort_add(uint64_t route, const mt_account *request, mt_top_stacks *top)
{
    const mt_orders *orders = &request->orders;
    const mt_capture *capture = &request->capture;
    cohort *self = find_or_open(route, orders->suspect);
    if (!is_warming_up(self, request) && capture->seeks_leak && is_gathering(self, orders)) {
        gather(self, orders, capture);
    }
    else if (self->check_age && ++self->age >= self->check_age) {
        check_survivors(self, orders, top);
    }
    if (self->was_empty) {
        mt_growing_block_add(&self->growing_block, request, self->history, top);
    }
    top->batch.suspect = orders->suspect;
    self->history++;
    self->last_use = ++mt_cohorts.uses;
    int place = (int)(self - mt_cohorts.all), earlier = place_of(orders->suspect);
    if (earlier >= 0 && earlier != place) {
        MT_STORE(mt_cohorts.suspects[earlier], 0);
    }
    MT_STORE(mt_cohorts.suspects[place], orders->suspect);
    MT_STORE(mt_cohorts.is_waiting[place], !is_gathering(self, orders));
    MT_STORE(mt_cohorts.least_block_bytes[place],
             self->was_empty ? mt_growing_block_least_bytes(orders, self->history) : 0);
}

void mt_cohorts_restart(void)
{
    mt_wipe(&mt_cohorts, sizeof mt_cohorts);
}
