#include "account/garbage.h"

#include <math.h>

#include "account/account.h"

/* A survival rate below 1 / this counts as zero: the young bytes are garbage. */
enum { LEAST_SURVIVAL_DIVISOR = 8 };

enum { WARM_UP_REQUESTS = 8 };

/* A collection frees earlier requests' garbage too, and the meter subtracts that from the running
 * request. This raises the meter to the ledger's estimate less three standard deviations, where one
 * is sqrt(bytes * interval). */
static void restore_meter(mt_account *account, int64_t sampled_bytes)
{
    double bytes = (double)sampled_bytes;
    double margin = 3 * sqrt(bytes * (double)MT_LOAD(mt_the_ledger.interval));
    int64_t own_bytes = (int64_t)(bytes - margin) - account->meter.resized_bytes;
    account->meter.heap_held = mt_max(account->meter.heap_held, own_bytes);
}

MT_WARM void mt_garbage_restore_meter(void)
{
    if (mt_thread.account) {
        restore_meter(mt_thread.account, MT_LOAD(mt_thread.account->owner.bytes[MT_KEPT_HEAP]));
    }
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
        restore_meter(mt_thread.account, mt_thread.account->owner.young_bytes);
    }
    mt_leave_ledger();
}

/* Blocks age only once their request has ended, when they pass to a route. A route's owner has a
 * mirror, and a request's has none. */
static void age(mt_ledger_entry *entry)
{
    if (entry->has_survived) {
        entry->collector = 0;
        entry->owner->young_bytes -= entry->weight;
        entry->owner->lasted_bytes += entry->weight;
    }
    bool is_running = !entry->owner->mirror;
    entry->has_survived = !is_running;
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
    mt_leave_ledger();
}

MT_WARM void mt_garbage_inherit(mt_garbage_record *record, const mt_owner *request)
{
    record->young_bytes += request->young_bytes;
    if (++record->requests <= WARM_UP_REQUESTS) {
        record->warm_up_bytes = record->young_bytes;
    }
}

MT_WARM int64_t mt_garbage_discount(mt_garbage_record *record, const mt_owner *route)
{
    int64_t old_bytes = mt_owner_bytes(route) - route->young_bytes;
    if (!route->young_bytes) {
        record->is_known |= record->young_bytes > 0;
        return old_bytes;
    }
    int64_t lasted_bytes = mt_max(route->lasted_bytes - record->warm_up_bytes, 0);
    record->is_known |=
        lasted_bytes || route->young_bytes < record->young_bytes / LEAST_SURVIVAL_DIVISOR;
    if (!record->is_known) {
        return route->young_bytes > old_bytes ? MT_ABSENT : old_bytes;
    }
    int64_t settled_bytes =
        mt_max(record->young_bytes - record->warm_up_bytes - route->young_bytes, lasted_bytes);
    double survival_rate = (double)lasted_bytes / (double)mt_max(settled_bytes, 1);
    /* A lower rate may be warm-up. If it is a leak, collections are frequent enough to show it. */
    return survival_rate * LEAST_SURVIVAL_DIVISOR < 1
               ? old_bytes
               : old_bytes + (int64_t)(survival_rate * (double)route->young_bytes);
}
