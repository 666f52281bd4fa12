#include "account/sites.h"

#include <string.h>

#include "account/calls.h"
#include "account/sampling.h"

enum {
    PENDING = -1,                  /* in place of 0 bytes, where blocks wait for a check */
    CHECKS_PER_PLAIN_REQUEST = 64, /* so that a profile that has ended costs next to nothing */
    /* As an agent's queue fills, samples are thinned. Its last part is left for records. */
    THIN_FROM_PERCENT = 25,
    PERCENT_PER_HALVING = 5,
    FULL_PERCENT = 75
};

struct mt_own_site {
    uint64_t route;
    mt_origin origin;
    uint16_t epoch;
    int attached;                 /* aggregates whose bytes show in `bytes` */
    int64_t sent_bytes;           /* as last sent */
    mt_word bytes[MT_KEPT_KINDS]; /* the mirror of its owner, and of those aggregates */
    mt_owner owner;

    /* In a heap with a collector. */
    bool is_checked, is_in_copy;
    int64_t reachable_bytes; /* at the last check, without its mappings */
    int64_t settled_bytes;   /* frozen by mt_sites_settle */
};

_Atomic int mt_own_site_count;

MT_LARGE struct {
    pthread_mutex_t lock; /* for a whole round, so that figures leave in the order of reading */
    unsigned next_check;
    mt_sample sample;
    mt_own_site all[MT_OWN_SITES];
} mt_sites;

static int64_t block_bytes(const mt_own_site *site)
{
    return MT_LOAD(site->bytes[MT_KEPT_HEAP]) + MT_LOAD(site->bytes[MT_KEPT_POOL]);
}

/* Or PENDING. */
static int64_t retained_bytes(const mt_own_site *site)
{
    int64_t held = block_bytes(site);
    int64_t bytes = (site->is_checked ? mt_min(held, site->reachable_bytes) : held) +
                    MT_LOAD(site->bytes[MT_KEPT_MAPPED]) + site->settled_bytes;
    return bytes > 0 ? bytes : held > 0 ? PENDING : 0;
}

static bool is_empty(const mt_own_site *site)
{
    return !site->sent_bytes && !retained_bytes(site);
}

/* Whether the site can be reused: it holds nothing, or its profile is from before `epoch`. */
static bool is_reusable(const mt_own_site *site, uint16_t epoch)
{
    return !site->attached && (is_empty(site) || (int16_t)(site->epoch - epoch) < 0);
}

/* NULL if there is no room. With the lock of mt_the_ledger. */
static mt_own_site *find_or_add(uint64_t route, const mt_origin *origin, uint16_t epoch)
{
    mt_own_site *spare = NULL, *end = mt_sites.all + mt_own_site_count;
    for (mt_own_site *at = mt_sites.all; at < end; at++) {
        if (at->route == route && at->epoch == epoch &&
            !memcmp(&at->origin, origin, sizeof *origin)) {
            return at;
        }
        spare = !spare && is_reusable(at, epoch) ? at : spare;
    }
    if (!spare && mt_own_site_count < MT_OWN_SITES) {
        spare = &mt_sites.all[mt_own_site_count++];
    }
    if (spare) {
        mt_samples_forget(&spare->owner);
        *spare = (mt_own_site){route, *origin, epoch, .owner.mirror = spare->bytes};
    }
    return spare;
}

static void note_retained(mt_own_site *site, mt_sample *sample)
{
    sample->retained.site = (uint32_t)(site - mt_sites.all) + 1;
    site->sent_bytes = retained_bytes(site);
    sample->retained.is_pending = site->sent_bytes == PENDING;
    sample->retained.bytes = mt_max(site->sent_bytes, 0);
}

static int queue_percent(void)
{
    return mt_events.queue_percent ? mt_events.queue_percent() : 0;
}

static double mean_weight(const mt_aggregate *aggregates)
{
    double sum = 0, count = 0;
    for (const mt_aggregate *at = aggregates; at; at = at->next) {
        sum += (double)at->weight;
        count++;
    }
    return count ? sum / count : 0;
}

/* Threshold sampling: one of weight w under the threshold t is sent with probability w / t, and
 * then scaled by t / w, so sums stay unbiased. Returns that scale, or 0 if it is not to be sent. */
static double thin(int64_t weight, double mean)
{
    int percent = queue_percent();
    if (percent < THIN_FROM_PERCENT) {
        return 1;
    }
    double threshold = ldexp(mean, (percent - THIN_FROM_PERCENT) / PERCENT_PER_HALVING);
    double scale = fmax(threshold / (double)weight, 1);
    return percent < FULL_PERCENT && mt_random(&mt_thread.random) * scale <= 1 ? scale : 0;
}

static void send_aggregates(mt_aggregate *aggregates, uint64_t route,
                            const mt_profile_orders *orders, uint16_t reasons, bool awaits_check)
{
    mt_sample *sample = &mt_sites.sample;
    double mean = reasons ? mean_weight(aggregates) : 0;
    for (mt_aggregate *at = aggregates; at && reasons; at = at->next) {
        const mt_origin *origin = &at->origin;
        if (!at->weight) {
            continue;
        }
        pthread_mutex_lock(&mt_the_ledger.lock);
        mt_own_site *site =
            mt_owner_bytes(&at->persistent) ? find_or_add(route, origin, orders->epoch) : NULL;
        if (site && awaits_check && !site->is_checked) {
            site->is_checked = true;
            site->reachable_bytes = block_bytes(site);
        }
        mt_sites_attach(site, at);
        pthread_mutex_unlock(&mt_the_ledger.lock);
        double scale = thin(mt_max(at->weight, site ? retained_bytes(site) : 0), mean);
        if (!scale) {
            continue;
        }
        *sample = (mt_sample){route,
                              origin->kind,
                              llround((double)at->weight * scale),
                              .reasons = reasons,
                              .epoch = orders->epoch,
                              .size_bits = origin->size_bits,
                              .interval = orders->interval,
                              .count = llround((double)at->count * scale),
                              .at_peak_bytes = llround((double)at->at_peak_bytes * scale)};
        pthread_mutex_lock(&mt_the_ledger.lock);
        mt_calls_load(origin->stack, &sample->stack);
        mt_calls_load_label(origin->stack, origin->class_name, sample->class_name);
        mt_calls_load_label(origin->stack, origin->string, sample->string);
        pthread_mutex_unlock(&mt_the_ledger.lock);
        if (site) {
            note_retained(site, sample);
        }
        mt_events.sampled(sample);
    }
}

/* What finds no room waits for a later request. */
static void send_changes(int most)
{
    for (int i = 0; i < most && i < mt_own_site_count; i++) {
        mt_own_site *site = &mt_sites.all[mt_sites.next_check++ % (unsigned)mt_own_site_count];
        if (retained_bytes(site) != site->sent_bytes) {
            if (queue_percent() >= FULL_PERCENT) {
                break;
            }
            mt_sites.sample = (mt_sample){.kind = MT_RETAINED, .epoch = site->epoch};
            mt_stack_empty(&mt_sites.sample.stack);
            note_retained(site, &mt_sites.sample);
            mt_events.sampled(&mt_sites.sample);
        }
    }
}

void mt_sites_send(mt_account *account, uint64_t route)
{
    const mt_profile_orders *orders = &account->orders.profile;
    bool is_below_minimum = mt_meter_peak(&account->meter) < orders->min_peak_bytes;
    if (account->capture.aggregates) {
        pthread_mutex_lock(&mt_the_ledger.lock);
        for (mt_aggregate *at = account->capture.aggregates; at; at = at->next) {
            at->profiled = NULL; /* no other thread changes them from here on */
        }
        pthread_mutex_unlock(&mt_the_ledger.lock);
    }
    pthread_mutex_lock(&mt_sites.lock);
    send_aggregates(account->capture.aggregates, route, orders,
                    orders->memory_reasons & ~(is_below_minimum ? MT_PROFILE_ALWAYS : 0),
                    account->capture.awaits_check);
    send_aggregates(account->capture.cpu_times, route, orders, orders->cpu_reasons, false);
    send_changes(orders->interval ? MT_OWN_SITES : CHECKS_PER_PLAIN_REQUEST);
    while (mt_own_site_count && is_empty(&mt_sites.all[mt_own_site_count - 1])) {
        mt_own_site_count--;
    }
    pthread_mutex_unlock(&mt_sites.lock);
}

void mt_sites_attach(mt_own_site *site, mt_aggregate *aggregate)
{
    if (site && !aggregate->site) {
        site->attached++;
        aggregate->site = site;
        mt_owner_set_mirror(&aggregate->persistent, site->bytes);
    }
}

void mt_sites_take_over(mt_aggregate *aggregate)
{
    if (aggregate->site) {
        mt_samples_transfer(&aggregate->persistent, &aggregate->site->owner);
        aggregate->site->attached--;
        aggregate->site = NULL;
    }
}

void mt_sites_begin_check(void)
{
    pthread_mutex_lock(&mt_sites.lock);
    for (int i = 0; i < mt_own_site_count; i++) {
        mt_sites.all[i].is_in_copy = true;
    }
    pthread_mutex_unlock(&mt_sites.lock);
}

int mt_sites_place_of(const mt_ledger_entry *entry)
{
    bool is_in_use = mt_ledger_find(&mt_the_ledger, MT_LOAD(entry->address), entry->owner) == entry;
    uintptr_t mirror = is_in_use ? (uintptr_t)entry->owner->mirror : 0;
    size_t place = (mirror - (uintptr_t)mt_sites.all) / sizeof *mt_sites.all;
    return place < MT_OWN_SITES ? (int)place : -1;
}

void mt_sites_take_check(const int64_t reachable_bytes[MT_OWN_SITES])
{
    pthread_mutex_lock(&mt_sites.lock);
    for (int i = 0; i < mt_own_site_count; i++) {
        mt_own_site *site = &mt_sites.all[i];
        if (site->is_in_copy) {
            site->reachable_bytes = reachable_bytes ? reachable_bytes[i] : block_bytes(site);
        }
        site->is_in_copy = false;
    }
    send_changes(MT_OWN_SITES);
    pthread_mutex_unlock(&mt_sites.lock);
}

void mt_sites_settle(mt_sample_kind kind)
{
    pthread_mutex_lock(&mt_sites.lock);
    pthread_mutex_lock(&mt_the_ledger.lock);
    for (int i = 0; i < mt_own_site_count; i++) {
        mt_own_site *site = &mt_sites.all[i];
        if (site->origin.kind == kind) {
            site->settled_bytes = mt_max(retained_bytes(site), 0);
            mt_samples_forget(&site->owner);
        }
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
    pthread_mutex_unlock(&mt_sites.lock);
}

void mt_sites_restart(void)
{
    mt_wipe(&mt_sites, sizeof mt_sites);
    mt_own_site_count = 0;
}
