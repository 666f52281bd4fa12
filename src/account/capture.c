#include "account/capture.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include <apr_time.h>

#include "account/account.h"
#include "account/sampling.h"

enum {
    ESTIMATES = 8192, /* for the requests that run in a child at once */
    KEEPERS = 2048,   /* sites for which one child retains something */
    PHP_CHUNK_BYTES = 2 * MT_MIB
};

typedef struct {
    mt_site_id site;
    mt_site_holding *holding;
    mt_holder holder;
} keeper;

static mt_recording_sink sink;

/* All under the lock of mt_kept. A variable, so that nothing is allocated inside malloc; pages that
 * are never written cost nothing. */
MT_LARGE struct {
    int estimate_count, keeper_count;
    mt_estimate *free_estimates;
    mt_holder nobody; /* holds the blocks of samples that were dropped */
    mt_estimate estimates[ESTIMATES];
    keeper keepers[KEEPERS];
    /* only its ranges: a range has one holder, and in mt_kept that is a route */
    mt_ledger mappings;
} mt_recorded;

/* A fraction that wraps at each pick. It starts anywhere, or young children would be biased. */
static _Atomic uint32_t turn;

void mt_recordings_start(const mt_recording_sink *to)
{
    sink = *to;
    uint64_t seed = (uint64_t)apr_time_now();
    turn = (uint32_t)(mt_random(&seed) * UINT32_MAX);
}

void mt_recording_begin(mt_recording *recording, int64_t interval, uint16_t epoch)
{
    if (!recording->interval) {
        *recording = (mt_recording){.epoch = epoch};
    }
    recording->interval = interval;
    /* Geometric gaps have no memory, so a countdown can start afresh at any time. */
    mt_restart_countdown(mt_min(interval, MT_LOAD(mt_kept.interval)));
    recording->countdown = mt_sampling_gap(&mt_thread.random, interval);
}

static mt_estimate *estimate_for(mt_recording *recording, const mt_origin *origin)
{
    mt_estimate *estimate = recording->rest.next;
    while (estimate && memcmp(&estimate->origin, origin, sizeof *origin) != 0) {
        estimate = estimate->next;
    }
    if (estimate) {
        return estimate;
    }
    if (mt_recorded.free_estimates) {
        estimate = mt_recorded.free_estimates;
        mt_recorded.free_estimates = estimate->next;
    }
    else if (mt_recorded.estimate_count < ESTIMATES) {
        estimate = &mt_recorded.estimates[mt_recorded.estimate_count++];
    }
    else {
        return &recording->rest;
    }
    *estimate = (mt_estimate){.origin = *origin, .next = recording->rest.next};
    return recording->rest.next = estimate;
}

/* Counts a sample, and returns its holder with the ledger entered; or NULL. */
static mt_holder *enter_sample(mt_recording *recording, mt_memory_kind kind, int64_t size,
                               int64_t weight, const char *tag)
{
    if (!weight || !mt_enter()) {
        return NULL;
    }
    int saved = errno;
    mt_origin origin = sink.locate(recording, kind, size, tag);
    errno = saved;
    pthread_mutex_lock(&mt_kept.lock);
    mt_estimate *estimate = estimate_for(recording, &origin);
    estimate->bytes += weight;
    /* Rounded at random, so that the sum stays unbiased. */
    estimate->count += (int64_t)ceil((double)weight / (double)size - mt_random(&mt_thread.random));
    return &estimate->holder;
}

/* Thins the countdown's picks to the profile's interval. Those are random already, so this can
 * take them by turns instead of by lot, which leaves a total far less noise. */
static int64_t thin_by_turns(int64_t size, int64_t weight, int64_t interval)
{
    int64_t wider = mt_sampling_weight(size, interval);
    if (wider <= weight) {
        return weight;
    }
    uint32_t share = (uint32_t)((double)weight / (double)wider * UINT32_MAX);
    return atomic_fetch_add(&turn, share) > UINT32_MAX - share ? wider : 0;
}

void mt_record_heap(mt_recording *recording, const void *block, int64_t size, int64_t weight)
{
    weight = thin_by_turns(size, weight, recording->interval);
    mt_holder *holder = enter_sample(recording, MT_HEAP, size, weight, NULL);
    if (holder) {
        mt_ledger_add(&mt_kept, holder, MT_KEPT_HEAP, (uintptr_t)block, weight);
        mt_leave_ledger();
    }
}

void mt_record_pick(mt_recording *recording, mt_memory_kind kind, int64_t size, const char *tag,
                    uintptr_t ledger_address)
{
    recording->countdown = mt_sampling_gap(&mt_thread.random, recording->interval);
    int64_t weight = mt_sampling_weight(size, recording->interval);
    mt_holder *holder = enter_sample(recording, kind, size, weight, tag);
    if (holder) {
        if (ledger_address) {
            mt_ledger_add(&mt_kept, holder, MT_KEPT_POOL, ledger_address, weight);
        }
        mt_leave_ledger();
    }
}

/* A range's weight is a whole multiple of its length, so one mapping in so many is picked.
 * Returns that number, or 0 for one that is not picked. */
static int64_t pick_mapping(const mt_recording *recording, int64_t size)
{
    int64_t scale = mt_max(recording->interval / size, 1);
    return mt_random(&mt_thread.random) * (double)scale <= 1 ? scale : 0;
}

void mt_record_mapping(mt_recording *recording, uintptr_t start, int64_t size)
{
    int64_t scale = pick_mapping(recording, size);
    mt_holder *holder = enter_sample(recording, MT_MAPPING, size, size * scale, NULL);
    if (holder) {
        mt_ledger_map(&mt_recorded.mappings, holder, start, start + (uintptr_t)size, scale);
        mt_leave_ledger();
    }
}

void mt_record_script_mapping(mt_recording *recording, int64_t size)
{
    /* PHP gives back a mapping that is not aligned, and maps this much more to cut one from. */
    bool is_retry = size == recording->last_script_mapping + PHP_CHUNK_BYTES - getpagesize();
    recording->last_script_mapping = is_retry ? 0 : size;
    int64_t scale = is_retry ? 0 : pick_mapping(recording, size);
    if (enter_sample(recording, MT_MAPPING, size, size * scale, NULL)) {
        mt_leave_ledger();
    }
}

void mt_record_unmapping(uintptr_t start, uintptr_t end)
{
    int64_t ignored = 0;
    mt_ledger_unmap(&mt_recorded.mappings, start, end, NULL, &ignored);
}

static void transfer(mt_holder *from, mt_holder *to)
{
    /* Ranges first, or mt_kept would take the mapped bytes for those of its own ranges. */
    mt_ledger_transfer_ranges(&mt_recorded.mappings, from, to);
    mt_ledger_transfer(&mt_kept, from, to);
}

static keeper *add_keeper(void)
{
    int32_t pid = getpid();
    for (int i = 0; i < MT_SITE_HOLDINGS && mt_recorded.keeper_count < KEEPERS; i++) {
        mt_site_holding *holding = &sink.holdings[i];
        int32_t nobody = 0;
        if (!MT_LOAD(holding->pid) && atomic_compare_exchange_strong(&holding->pid, &nobody, pid)) {
            keeper *added = &mt_recorded.keepers[mt_recorded.keeper_count++];
            *added = (keeper){.holding = holding, .holder.mirror = holding->bytes};
            return added;
        }
    }
    return NULL;
}

/* The site's keeper; else one that holds nothing of this epoch; else a new one; else NULL. */
static keeper *keeper_of(mt_site_id site)
{
    keeper *spare = NULL;
    for (keeper *at = mt_recorded.keepers; at < mt_recorded.keepers + mt_recorded.keeper_count;
         at++) {
        if (at->site.epoch == site.epoch && at->site.number == site.number) {
            return at;
        }
        if (at->site.epoch != site.epoch || (at->site.number && !mt_holder_bytes(&at->holder))) {
            spare = at;
        }
    }
    spare = spare ? spare : add_keeper();
    if (spare) {
        transfer(&spare->holder, &mt_recorded.nobody);
        spare->site = site;
        atomic_store(&spare->holding->site, site);
    }
    return spare;
}

static mt_holder *holder_of(mt_site_id site)
{
    /* The keeper of last resort is made first, while there is room for it. */
    keeper *rest = keeper_of((mt_site_id){0, site.epoch});
    keeper *own = keeper_of(site);
    return own ? &own->holder : rest ? &rest->holder : &mt_recorded.nobody;
}

void mt_recording_end(mt_recording *recording,
                      mt_site_id (*publish)(const mt_estimate *estimate, void *context),
                      void *context)
{
    recording->interval = 0;
    for (mt_estimate *estimate = &recording->rest, *next; estimate; estimate = next) {
        next = estimate->next;
        if (!estimate->bytes) {
            continue;
        }
        mt_site_id site = publish ? publish(estimate, context) : (mt_site_id){0};
        pthread_mutex_lock(&mt_kept.lock);
        if (mt_holder_bytes(&estimate->holder)) {
            transfer(&estimate->holder, site.epoch ? holder_of(site) : &mt_recorded.nobody);
        }
        if (estimate != &recording->rest) {
            estimate->next = mt_recorded.free_estimates;
            mt_recorded.free_estimates = estimate;
        }
        pthread_mutex_unlock(&mt_kept.lock);
    }
}
