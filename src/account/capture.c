#include "account/capture.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "account/sampling.h"
#include "base/clock.h"

enum {
    ESTIMATES = 8192,  /* for the requests that run in a child at once */
    KEPT_SITES = 2048, /* sites for which one child retains something */
    PHP_CHUNK_BYTES = 2 * MT_MIB
};

typedef struct {
    mt_site_id site;
    mt_site_share *share;
    mt_owner owner;
} kept_site;

static mt_capture_sink sink;

/* All under the lock of mt_the_ledger. A variable, so that nothing is allocated inside malloc;
 * pages that are never written cost nothing. */
MT_LARGE struct {
    int estimate_count, site_count;
    mt_estimate *free_estimates;
    mt_owner nobody; /* holds the blocks of samples that were dropped */
    mt_estimate estimates[ESTIMATES];
    kept_site sites[KEPT_SITES];
    /* only its ranges: a range has one owner, and in mt_the_ledger that is a route */
    mt_ledger mappings;
} mt_captured;

/* A fraction that wraps at each pick. It starts anywhere, or young children would be biased. */
static _Atomic uint32_t turn;

void mt_captures_start(const mt_capture_sink *to)
{
    sink = *to;
    uint64_t seed = (uint64_t)mt_now();
    turn = (uint32_t)(mt_random(&seed) * UINT32_MAX);
}

void mt_captures_restart(void)
{
    mt_wipe(&mt_captured, sizeof mt_captured);
}

void mt_capture_begin(mt_capture *capture, int64_t interval, uint16_t epoch)
{
    if (!capture->interval) {
        *capture = (mt_capture){.epoch = epoch};
    }
    capture->interval = interval;
    /* Geometric gaps have no memory, so a countdown can start afresh at any time. */
    mt_restart_countdown(mt_min(interval, MT_LOAD(mt_the_ledger.interval)));
    capture->countdown = mt_sampling_gap(&mt_thread.random, interval);
}

static mt_estimate *estimate_for(mt_capture *capture, const mt_origin *origin)
{
    mt_estimate *estimate = capture->rest.next;
    while (estimate && memcmp(&estimate->origin, origin, sizeof *origin) != 0) {
        estimate = estimate->next;
    }
    if (estimate) {
        return estimate;
    }
    if (mt_captured.free_estimates) {
        estimate = mt_captured.free_estimates;
        mt_captured.free_estimates = estimate->next;
    }
    else if (mt_captured.estimate_count < ESTIMATES) {
        estimate = &mt_captured.estimates[mt_captured.estimate_count++];
    }
    else {
        return &capture->rest;
    }
    *estimate = (mt_estimate){.origin = *origin, .next = capture->rest.next};
    return capture->rest.next = estimate;
}

/* Counts a sample, and returns its owner with the ledger entered; or NULL. */
static mt_owner *enter_sample(mt_capture *capture, mt_memory_kind kind, int64_t size,
                              int64_t weight, const char *tag)
{
    if (!weight || !mt_enter()) {
        return NULL;
    }
    int saved = errno;
    mt_origin origin = sink.locate(capture, kind, size, tag);
    errno = saved;
    pthread_mutex_lock(&mt_the_ledger.lock);
    mt_estimate *estimate = estimate_for(capture, &origin);
    estimate->bytes += weight;
    /* Rounded at random, so that the sum stays unbiased. */
    estimate->count += (int64_t)ceil((double)weight / (double)size - mt_random(&mt_thread.random));
    return &estimate->owner;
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

void mt_capture_heap(mt_capture *capture, const void *block, int64_t size, int64_t weight)
{
    weight = thin_by_turns(size, weight, capture->interval);
    mt_owner *owner = enter_sample(capture, MT_HEAP, size, weight, NULL);
    if (owner) {
        mt_ledger_add(&mt_the_ledger, owner, MT_KEPT_HEAP, (uintptr_t)block, weight);
        mt_leave_ledger();
    }
}

void mt_capture_pick(mt_capture *capture, mt_memory_kind kind, int64_t size, const char *tag,
                     uintptr_t ledger_address)
{
    capture->countdown = mt_sampling_gap(&mt_thread.random, capture->interval);
    int64_t weight = mt_sampling_weight(size, capture->interval);
    mt_owner *owner = enter_sample(capture, kind, size, weight, tag);
    if (owner) {
        if (ledger_address) {
            mt_ledger_add(&mt_the_ledger, owner, MT_KEPT_POOL, ledger_address, weight);
        }
        mt_leave_ledger();
    }
}

/* A range's weight is a whole multiple of its length, so one mapping in so many is picked.
 * Returns that number, or 0 for one that is not picked. */
static int64_t pick_mapping(const mt_capture *capture, int64_t size)
{
    int64_t scale = mt_max(capture->interval / size, 1);
    return mt_random(&mt_thread.random) * (double)scale <= 1 ? scale : 0;
}

void mt_capture_mapping(mt_capture *capture, uintptr_t start, int64_t size)
{
    int64_t scale = pick_mapping(capture, size);
    mt_owner *owner = enter_sample(capture, MT_MAPPING, size, size * scale, NULL);
    if (owner) {
        mt_ledger_map(&mt_captured.mappings, owner, start, start + (uintptr_t)size, scale);
        mt_leave_ledger();
    }
}

void mt_capture_script_mapping(mt_capture *capture, int64_t size)
{
    /* PHP gives back a mapping that is not aligned, and maps this much more to cut one from. */
    bool is_retry = size == capture->last_script_mapping + PHP_CHUNK_BYTES - getpagesize();
    capture->last_script_mapping = is_retry ? 0 : size;
    int64_t scale = is_retry ? 0 : pick_mapping(capture, size);
    if (enter_sample(capture, MT_MAPPING, size, size * scale, NULL)) {
        mt_leave_ledger();
    }
}

void mt_capture_unmapping(uintptr_t start, uintptr_t end)
{
    int64_t ignored = 0;
    mt_ledger_unmap(&mt_captured.mappings, start, end, NULL, &ignored);
}

static void transfer(mt_owner *from, mt_owner *to)
{
    /* Ranges first, or mt_the_ledger would take the mapped bytes for those of its own ranges. */
    mt_ledger_transfer_ranges(&mt_captured.mappings, from, to);
    mt_ledger_transfer(&mt_the_ledger, from, to);
}

static kept_site *add_site(void)
{
    int32_t pid = getpid();
    for (int i = 0; i < MT_SITE_SHARES && mt_captured.site_count < KEPT_SITES; i++) {
        mt_site_share *share = &sink.shares[i];
        int32_t nobody = 0;
        if (!MT_LOAD(share->pid) && atomic_compare_exchange_strong(&share->pid, &nobody, pid)) {
            kept_site *added = &mt_captured.sites[mt_captured.site_count++];
            *added = (kept_site){.share = share, .owner.mirror = share->bytes};
            return added;
        }
    }
    return NULL;
}

/* The site's own; else one that holds nothing of this epoch; else a new one; else NULL. */
static kept_site *kept_site_of(mt_site_id site)
{
    kept_site *spare = NULL;
    for (kept_site *at = mt_captured.sites; at < mt_captured.sites + mt_captured.site_count; at++) {
        if (at->site.epoch == site.epoch && at->site.number == site.number) {
            return at;
        }
        if (at->site.epoch != site.epoch || (at->site.number && !mt_owner_bytes(&at->owner))) {
            spare = at;
        }
    }
    spare = spare ? spare : add_site();
    if (spare) {
        transfer(&spare->owner, &mt_captured.nobody);
        spare->site = site;
        atomic_store(&spare->share->site, site);
    }
    return spare;
}

static mt_owner *owner_of(mt_site_id site)
{
    /* The one of last resort is made first, while there is room for it. */
    kept_site *rest = kept_site_of((mt_site_id){0, site.epoch});
    kept_site *own = kept_site_of(site);
    return own ? &own->owner : rest ? &rest->owner : &mt_captured.nobody;
}

void mt_capture_end(mt_capture *capture,
                    mt_site_id (*publish)(const mt_estimate *estimate, void *context),
                    void *context)
{
    capture->interval = 0;
    for (mt_estimate *estimate = &capture->rest, *next; estimate; estimate = next) {
        next = estimate->next;
        if (!estimate->bytes) {
            continue;
        }
        mt_site_id site = publish ? publish(estimate, context) : (mt_site_id){0};
        pthread_mutex_lock(&mt_the_ledger.lock);
        if (mt_owner_bytes(&estimate->owner)) {
            transfer(&estimate->owner, site.epoch ? owner_of(site) : &mt_captured.nobody);
        }
        if (estimate != &capture->rest) {
            estimate->next = mt_captured.free_estimates;
            mt_captured.free_estimates = estimate;
        }
        pthread_mutex_unlock(&mt_the_ledger.lock);
    }
}
