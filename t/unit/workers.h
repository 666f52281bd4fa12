/* Simulated workers for the growth rule. Their ledgers sample as the real one does. */
#ifndef MT_WORKERS_H
#define MT_WORKERS_H

#include <string.h>

#include "base/kept.h"
#include "dice.h"
#include "growth/rule.h"

enum { MOST_WORKERS = 50, MOST_HABITS = 3, SLOTS = 16384 };

typedef struct {
    dice *with;
    int64_t interval;
    int64_t age, lifetime, thread, connections;
    int64_t kept_bytes; /* by its ledger */
    int64_t *own;       /* the counters of the habit that is running */
    int64_t counters[MOST_HABITS][3];
    int32_t slots[SLOTS]; /* for one habit only */
    mt_growth_track track;
} worker;

/* What one request does. The habit says what `bytes` and `count` mean. */
typedef struct habit {
    void (*serve)(worker *self, const struct habit *habit);
    int64_t bytes, count;
} habit;

typedef struct {
    habit habits[MOST_HABITS];
    int workers;
    int64_t lifetime; /* in requests; 0 for no end */
    int threads;
    bool is_coarse; /* suspects are not sampled more finely */
    /* Lifetimes vary, and one worker in this many lives twice as long as usual. */
    int lucky_workers;
} site;

typedef struct {
    site site;
    dice with;
    worker workers[MOST_WORKERS];
    mt_growth_state state;
    int64_t requests;
    int64_t first_growing; /* the request after which it was first called so, or 0 */
    int64_t retractions;   /* times that it ceased to be */
    bool was_called_leak;
} server;

/* The ledger's figure for a new block. */
static inline int64_t sampled(worker *self, int64_t bytes)
{
    bool is_picked = bytes > 0 && mt_sampling_gap(&self->with->state, self->interval) < bytes;
    return is_picked ? mt_sampling_weight(bytes, self->interval) : 0;
}

/* And for that many bytes in small blocks. */
static inline int64_t sampled_pieces(worker *self, int64_t bytes)
{
    int64_t sum = 0;
    while ((bytes -= mt_sampling_gap(&self->with->state, self->interval)) > 0) {
        sum += self->interval;
    }
    return sum;
}

static inline void start(server *self, site site, uint64_t seed)
{
    memset(self, 0, sizeof *self);
    self->site = site;
    self->with = dice_for(seed * 7919);
}

static inline void reload(server *self)
{
    memset(self->workers, 0, sizeof self->workers);
    mt_growth_reload(&self->state);
}

static inline int64_t next_lifetime(server *self)
{
    int64_t usual = self->site.lifetime;
    if (!self->site.lucky_workers) {
        return usual;
    }
    int64_t life = usual * 3 / 4 + roll(&self->with, usual / 2);
    return roll(&self->with, self->site.lucky_workers) ? life : 2 * life;
}

static inline void serve(server *self, int64_t requests)
{
    /* What a small page allocates, which decides how finely a suspect is sampled. */
    const int64_t heap_bytes = 32 * MT_KIB;
    const site *site = &self->site;
    while (requests--) {
        worker *at = &self->workers[roll(&self->with, site->workers)];
        if (site->lifetime && at->age == at->lifetime) {
            *at = (worker){.lifetime = next_lifetime(self)};
        }
        int64_t finer = site->is_coarse ? 0 : mt_growth_sampling_interval(&self->state, heap_bytes);
        at->interval = finer ? finer : MT_LEDGER_INTERVAL;
        at->with = &self->with;
        at->age++;
        at->thread = site->threads ? roll(&self->with, site->threads) : 0;
        for (size_t i = 0; i < MT_COUNT_OF(site->habits) && site->habits[i].serve; i++) {
            at->own = at->counters[i];
            site->habits[i].serve(at, &site->habits[i]);
        }
        mt_gains gains;
        mt_growth_reading reading = {1, at->kept_bytes, at->thread, at->connections};
        mt_growth_track_add(&at->track, &reading, &gains);
        bool was_growing = mt_growth_is_steady(&self->state);
        mt_growth_add(&self->state, &gains, ++self->requests);
        if (mt_growth_is_steady(&self->state) && !self->first_growing) {
            self->first_growing = self->requests;
        }
        self->was_called_leak |= gains.requests && mt_growth_answer_of(&self->state).is_leak;
        self->retractions += was_growing && !mt_growth_is_steady(&self->state);
    }
}

/* `bytes` in each request after the first `count`. */
static inline void leak(worker *self, const habit *habit)
{
    self->kept_bytes += self->age > habit->count ? sampled(self, habit->bytes) : 0;
}

/* `bytes` in one request of `count`, at random. */
static inline void rare_leak(worker *self, const habit *habit)
{
    self->kept_bytes += roll(self->with, habit->count) ? 0 : sampled(self, habit->bytes);
}

/* `bytes` in each of the first `count` requests. */
static inline void warm_up(worker *self, const habit *habit)
{
    self->kept_bytes += self->age <= habit->count ? sampled_pieces(self, habit->bytes) : 0;
}

/* The same in `count` requests from the middle of a long life, as when a crawler passes. */
static inline void late_burst(worker *self, const habit *habit)
{
    bool is_on = self->age > 8 * habit->count && self->age <= 9 * habit->count;
    self->kept_bytes += is_on ? sampled_pieces(self, habit->bytes) : 0;
}

/* Ever rarer code is loaded, `bytes` at a time: about `count` times while the age triples. */
static inline void long_tail(worker *self, const habit *habit)
{
    self->kept_bytes +=
        roll(self->with, self->age) < habit->count ? sampled_pieces(self, habit->bytes) : 0;
}

/* `bytes` once, in the first request to take a branch that one in `count` takes. */
static inline void lazy_load(worker *self, const habit *habit)
{
    if (!self->own[0] && !roll(self->with, habit->count)) {
        self->own[0] = true;
        self->kept_bytes += sampled_pieces(self, habit->bytes);
    }
}

static inline void replace_slot(worker *self, int64_t slot, int64_t bytes)
{
    self->kept_bytes -= self->slots[slot];
    self->kept_bytes += self->slots[slot] = (int32_t)sampled(self, bytes);
}

/* The latest `count` items of `bytes`. */
static inline void cache(worker *self, const habit *habit)
{
    replace_slot(self, self->age % habit->count, habit->bytes);
}

/* An item of `bytes` for each of `count` keys, which come at random. */
static inline void keyed_cache(worker *self, const habit *habit)
{
    replace_slot(self, roll(self->with, habit->count), habit->bytes);
}

static inline void thread_state(worker *self, const habit *habit)
{
    replace_slot(self, self->thread, habit->bytes);
}

/* Each request opens a connection that keeps `bytes`, until there are `count`. */
static inline void connection_state(worker *self, const habit *habit)
{
    self->connections = mt_min(self->age, habit->count);
    cache(self, habit);
}

/* Other routes take as often as this one gives, so it wanders between 0 and `count` items. */
static inline void queue(worker *self, const habit *habit)
{
    int64_t length = self->own[0] + (roll(self->with, 2) ? 1 : -1);
    length = mt_max(mt_min(length, habit->count), 0);
    if (length != self->own[0]) {
        replace_slot(self, mt_max(length, self->own[0]), length > self->own[0] ? habit->bytes : 0);
    }
    self->own[0] = length;
}

/* An array of items of `bytes` that doubles when it is full, for `count` requests or for ever. */
static inline void doubling(worker *self, const habit *habit)
{
    if (self->age * habit->bytes > self->own[0] && (!habit->count || self->age < habit->count)) {
        self->own[0] = mt_max(2 * self->own[0], MT_KIB);
        replace_slot(self, 0, self->own[0]);
    }
}

/* `bytes` of garbage in each request, collected in every `count`th. */
static inline void garbage(worker *self, const habit *habit)
{
    int64_t change = self->age % habit->count ? sampled_pieces(self, habit->bytes) : -self->own[0];
    self->own[0] += change;
    self->kept_bytes += change;
}

/* As in Lua: each request leaves 20 kB of garbage, which is collected when the heap has doubled.
 * The live part grows by `bytes`, for `count` requests or for ever. */
static inline void collected_heap(worker *self, const habit *habit)
{
    int64_t *garbage_bytes = &self->own[0], *garbage_kept = &self->own[1], *live = &self->own[2];
    if (!habit->count || self->age < habit->count) {
        self->kept_bytes += sampled(self, habit->bytes);
        *live += habit->bytes;
    }
    int64_t change = sampled_pieces(self, 20000);
    if ((*garbage_bytes += 20000) > *live + MT_MIB / 4) {
        change = -*garbage_kept;
        *garbage_bytes = 0;
    }
    *garbage_kept += change;
    self->kept_bytes += change;
}

#endif
