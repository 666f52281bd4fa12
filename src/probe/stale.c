#include "probe/stale.h"

#include <math.h>

enum {
    /* How much of a new block is searched for stale entries, at one load per KiB: normally, and
     * after one has been found recently. */
    QUICK_SEARCH_BYTES = 4 << 10,
    THOROUGH_SEARCH_BYTES = 16 << 20,
    /* Each stale entry extends the thorough search by this many samples, or 32 MiB of
     * allocation. */
    CHECKS_PER_FIND = 1024,
    /* The ledger's estimate is off by this many standard errors once in a billion looks. */
    MOST_STANDARD_ERRORS = 6
};

MT_HOT_DATA mt_word mt_stale_checks_left;

MT_WARM void mt_stale_check_block(const void *block, int64_t size, bool is_sampled)
{
    bool is_thorough = MT_LOAD(mt_stale_checks_left) > 0;
    if (is_thorough && is_sampled) {
        MT_ADD(mt_stale_checks_left, -1);
    }
    uintptr_t start = (uintptr_t)block;
    uintptr_t end =
        start + (uintptr_t)mt_min(size, is_thorough ? THOROUGH_SEARCH_BYTES : QUICK_SEARCH_BYTES);
    if (mt_ledger_holds_within(&mt_the_ledger, start, end) && mt_enter_ledger()) {
        int64_t found = mt_ledger_remove_within(&mt_the_ledger, start, end);
        MT_ADD(mt_stale_checks_left, found * CHECKS_PER_FIND);
        mt_leave_ledger();
    }
}

MT_WARM void mt_stale_check_meter(mt_account *account)
{
    int64_t held = account->meter.heap_held, interval = MT_LOAD(mt_the_ledger.interval);
    int64_t estimate = MT_LOAD(account->owner.bytes[MT_KEPT_HEAP]);
    if (held > estimate &&
        (double)(held - estimate) > MOST_STANDARD_ERRORS * sqrt((double)held * (double)interval)) {
        account->meter.heap_held = estimate;
    }
}
