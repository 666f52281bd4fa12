#include "account/quota.h"

#include "base/atomics.h"
#include "base/clock.h"

enum { READING_GAP_MICROS = 20000 }; /* the process's CPU time takes a system call */

static const struct {
    int64_t divisor, reserve_micros;
} BUCKETS[MT_QUOTAS] = {[MT_FOR_LEAKS] = {50, 100000},       /* some 1,000 stacks of a framework */
                        [MT_FOR_NEW_SPIKES] = {100, 200000}, /* ten requests, however large */
                        [MT_FOR_KNOWN_SPIKES] = {100, 200000}};

/* A bucket holds reserve_micros + used_micros / divisor - spent_micros, and may go negative. */
static mt_word spent_micros[MT_QUOTAS], used_micros, read_at;

static int64_t earned_micros(mt_quota quota)
{
    return MT_LOAD(used_micros) / BUCKETS[quota].divisor;
}

static void refill(void)
{
    int64_t now = mt_now();
    if ((uint64_t)(now - MT_LOAD(read_at)) >= READING_GAP_MICROS) {
        MT_STORE(read_at, now);
        MT_STORE(used_micros, mt_clock_micros(CLOCK_PROCESS_CPUTIME_ID));
        for (mt_quota quota = 0; quota < MT_QUOTAS; quota++) {
            /* Caps the bucket at its reserve. */
            mt_raise(&spent_micros[quota], earned_micros(quota));
        }
    }
}

static bool has_reserve(mt_quota quota)
{
    return MT_LOAD(spent_micros[quota]) - earned_micros(quota) < BUCKETS[quota].reserve_micros;
}

bool mt_quota_allows(mt_quota quota)
{
    if (!has_reserve(quota)) {
        refill();
    }
    return has_reserve(quota);
}

void mt_quota_restart(void)
{
    for (mt_quota quota = 0; quota < MT_QUOTAS; quota++) {
        MT_STORE(spent_micros[quota], 0);
    }
    MT_STORE(used_micros, 0);
}

void mt_quota_spend(mt_quota quota, int64_t micros)
{
    MT_ADD(spent_micros[quota], micros);
}
