#include "account/cohorts.h"

#include <math.h>

#include "account/retained.h"

enum {
    COHORTS = 8,
    HINTS = 64,
    /* A cohort gathers until a leak should have left this many samples, within these requests. */
    WANTED_SAMPLES = 8,
    FEWEST_REQUESTS = 2,
    MOST_REQUESTS = 32,
    YOUNGEST_AGE = 8,
    TELLING_PART = 8, /* with less of the growth than this, what is left is not the leak */
    /* One that stays too large has caught some warm-up, or waits for a rare collection. It is given
     * up at this many times its ripe age, and the next is given twice as long. */
    FIRST_PATIENCE = 4,
    MOST_PATIENCE = 1 << 12,
    /* The longer it has lasted, the less its size speaks against it: once more for each of these.
     */
    AGE_PER_EXCUSE = 2048
};

static const double GROWTH_TOLERANCE = 1.25;

typedef struct {
    uint64_t route;
    int64_t suspect, last_use;
    int64_t requests; /* gathered */
    int64_t age;      /* in requests since it stopped gathering; 0 before */
    int64_t patience;
    mt_estimate *estimates;
} cohort;

MT_LARGE struct {
    int64_t uses;
    _Atomic bool is_ageing[HINTS];
    cohort all[COHORTS];
} mt_cohorts;

bool mt_cohort_is_ageing(int64_t suspect)
{
    return MT_LOAD(mt_cohorts.is_ageing[(uint64_t)suspect % HINTS]);
}

static void drop_first(mt_estimate **list)
{
    mt_retained_inherit(*list);
    mt_estimate_drop(list);
}

static void start_over(cohort *self)
{
    while (self->estimates) {
        drop_first(&self->estimates);
    }
    self->requests = self->age = 0;
}

static bool keeps_any(const mt_estimate *estimate)
{
    while (estimate && !mt_owner_bytes(&estimate->lasting)) {
        estimate = estimate->next;
    }
    return estimate;
}

/* A route's first request that keeps something only opens the cohort: it may be warming up. */
static cohort *find_or_open(uint64_t route, int64_t suspect, const mt_capture *capture)
{
    cohort *stalest = mt_cohorts.all;
    for (cohort *at = mt_cohorts.all; at < mt_cohorts.all + COHORTS; at++) {
        if (at->route == route && at->suspect == suspect) {
            at->last_use = ++mt_cohorts.uses;
            return at;
        }
        stalest = at->last_use < stalest->last_use ? at : stalest;
    }
    if (keeps_any(capture->estimates)) {
        start_over(stalest);
        *stalest = (cohort){route, suspect, ++mt_cohorts.uses, .patience = FIRST_PATIENCE};
    }
    return NULL;
}

static void gather(cohort *self, const mt_orders *orders, const mt_capture *capture)
{
    for (mt_estimate **link = &self->estimates; *link;) {
        if (mt_owner_bytes(&(*link)->lasting)) {
            link = &(*link)->next;
        }
        else {
            drop_first(link);
        }
    }
    for (mt_estimate *from = capture->estimates; from; from = from->next) {
        mt_estimate *to = mt_owner_bytes(&from->lasting)
                              ? mt_estimate_for(&self->estimates, &from->origin)
                              : NULL;
        if (to) {
            mt_retained_lend(from->heir, to);
            mt_samples_transfer(&from->lasting, &to->lasting);
        }
    }
    self->requests++;
    bool has_enough = self->requests * orders->leak_bytes >= WANTED_SAMPLES * capture->interval;
    if (self->requests >= (has_enough ? FEWEST_REQUESTS : MOST_REQUESTS)) {
        self->age = 1;
    }
}

static void judge(cohort *self, const mt_orders *orders, int64_t ripe_age, mt_report *report)
{
    int64_t bytes = 0, samples = 0;
    for (const mt_estimate *at = self->estimates; at; at = at->next) {
        bytes += mt_owner_bytes(&at->lasting);
        samples += mt_ledger_count_blocks(&mt_the_ledger, &at->lasting) +
                   (at->lasting.bytes[MT_KEPT_MAPPED] ? self->requests : 0);
    }
    double at_least = samples ? (double)bytes * (1 - 1 / sqrt((double)samples)) : 0;
    double expected = (double)self->requests * (double)orders->leak_bytes;
    if (at_least <= expected * (GROWTH_TOLERANCE + (double)self->age / AGE_PER_EXCUSE)) {
        if ((double)bytes >= expected / TELLING_PART) {
            *report = (mt_report){self->route, self->suspect, MT_KEPT, .samples = samples};
            mt_report_fill(report, self->estimates);
        }
        start_over(self);
    }
    else if (self->age >= ripe_age * self->patience) {
        self->patience = mt_min(2 * self->patience, MOST_PATIENCE);
        start_over(self);
    }
}

void mt_cohort_add(uint64_t route, const mt_orders *orders, const mt_capture *capture,
                   mt_report *report)
{
    cohort *self = find_or_open(route, orders->suspect, capture);
    if (self && self->age) {
        int64_t ripe_age = mt_max(2 * self->requests, YOUNGEST_AGE);
        if (self->age++ % ripe_age == 0 || !keeps_any(self->estimates)) {
            judge(self, orders, ripe_age, report);
        }
    }
    else if (self && capture->seeks_leak) {
        gather(self, orders, capture);
    }
    MT_STORE(mt_cohorts.is_ageing[(uint64_t)orders->suspect % HINTS], self && self->age);
}

void mt_cohorts_restart(void)
{
    mt_wipe(&mt_cohorts, sizeof mt_cohorts);
}
