#include "account/garbage.h"

#include <math.h>

#include "account/account.h"

/* A route that is left with less than this part of its young bytes has shown them to be garbage. */
enum { DOUBTFUL_PART = 8 };

enum { WARM_UP_REQUESTS = 8 };

/* Twice what each request to a sound Rails site was seen to leave in the old generation. */
enum { PROMOTED_BYTES_PER_REQUEST = 768 };

/* Full collections of a heap with generations, under the ledger's lock. Each is swept by the time
 * that the next collection of any kind begins. */
static struct {
    int64_t begun, swept;
} full;

/* A collection frees earlier requests' garbage too, and the meter takes that off whoever runs. The
 * ledger knows better, to within three standard deviations. */
static void restore_meter(mt_account *account)
{
    double bytes = (double)account->owner.young_bytes;
    double doubt = 3 * sqrt(bytes * (double)MT_LOAD(mt_the_ledger.interval));
    int64_t own_bytes = (int64_t)(bytes - doubt) - account->meter.resized_bytes;
    account->meter.heap_held = mt_max(account->meter.heap_held, own_bytes);
}

MT_WARM void mt_garbage_may_be(const void *block, unsigned collector)
{
    if (!mt_enter_ledger()) {
        return;
    }
    mt_ledger_entry *entry = mt_ledger_find(&mt_the_ledger, (uintptr_t)block, mt_current_owner());
    if (entry && !entry->collector) {
        entry->collector = collector;
        entry->owner->young_bytes += entry->weight;
    }
    if (mt_thread.account) {
        restore_meter(mt_thread.account);
    }
    mt_leave_ledger();
}

/* A running request has no mirror. What it still uses says nothing of what it will keep. */
static void age(mt_ledger_entry *entry)
{
    if (entry->has_survived) {
        entry->collector = 0;
        entry->owner->young_bytes -= entry->weight;
        entry->owner->lasted_bytes += entry->weight;
    }
    entry->has_survived = entry->owner->mirror != NULL;
}

void mt_garbage_collected(unsigned collector)
{
    if (!mt_enter_ledger()) {
        return;
    }
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        if (mt_the_ledger.entries[i].collector == collector) {
            age(&mt_the_ledger.entries[i]);
        }
    }
    full.swept = full.begun;
    mt_leave_ledger();
}

void mt_garbage_set_aside(const mt_owner *request, unsigned idle_collector)
{
    if (!mt_enter_ledger()) {
        return;
    }
    for (int i = request->first; i; i = mt_the_ledger.entries[i].next) {
        if (mt_the_ledger.entries[i].collector) {
            mt_the_ledger.entries[i].collector = idle_collector;
        }
    }
    mt_leave_ledger();
}

void mt_garbage_take_back(unsigned idle_collector, unsigned collector)
{
    if (!mt_enter_ledger()) {
        return;
    }
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        if (entry->collector == idle_collector && entry->owner->mirror) {
            entry->collector = collector;
            entry->has_survived = true;
        }
    }
    full.begun++;
    mt_leave_ledger();
}

MT_WARM void mt_garbage_inherit(mt_garbage_record *record, const mt_owner *request)
{
    record->young_bytes += request->young_bytes;
    if (++record->requests <= WARM_UP_REQUESTS) {
        record->warm_up_bytes = record->young_bytes;
    }
}

/* A little of every route's garbage gets into the old generation, and piles up there. */
static int64_t untried_bytes(mt_garbage_record *record, const mt_owner *route)
{
    if (record->sweeps != full.swept) {
        record->sweeps = full.swept;
        record->lasted_by_then = route->lasted_bytes;
    }
    return full.begun ? route->lasted_bytes - record->lasted_by_then : 0;
}

MT_WARM int64_t mt_garbage_discount(mt_garbage_record *record, const mt_owner *route)
{
    int64_t old_bytes = mt_owner_bytes(route) - route->young_bytes;
    int64_t sure_bytes = mt_max(old_bytes - untried_bytes(record, route), 0);
    if (!route->young_bytes && !full.begun) {
        record->is_known |= record->young_bytes > 0;
        return old_bytes;
    }
    int64_t lasted_bytes = mt_max(route->lasted_bytes - record->warm_up_bytes, 0);
    record->is_known |= lasted_bytes || route->young_bytes < record->young_bytes / DOUBTFUL_PART;
    if (!record->is_known) {
        return route->young_bytes > old_bytes ? MT_ABSENT : sure_bytes;
    }
    int64_t settled_bytes =
        mt_max(record->young_bytes - record->warm_up_bytes - route->young_bytes, lasted_bytes);
    double share = (double)lasted_bytes / (double)mt_max(settled_bytes, 1);
    if (share * (double)record->young_bytes >
        (double)record->requests * PROMOTED_BYTES_PER_REQUEST) {
        sure_bytes = old_bytes;
    }
    /* A smaller share may be warm-up. If it is a leak, the collections are many enough to show it.
     */
    return share * DOUBTFUL_PART < 1 ? sure_bytes
                                     : old_bytes + (int64_t)(share * (double)route->young_bytes);
}
