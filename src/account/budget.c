#include "account/budget.h"

#include "base/atomics.h"
#include "base/clock.h"

enum {
    PARTS = 50,
    PEAK_RESERVE_MICROS = 100000, /* a few requests of a gigabyte each */
    LEAK_RESERVE_MICROS = 20000,  /* some 800 stacks */
    READING_GAP_MICROS = 20000    /* the process's CPU time takes a system call */
};

/* The debt is what has been spent beyond what has been earned. */
static mt_word spent_micros, earned_micros, read_at;

static void read_earnings(void)
{
    struct timespec used;
    int64_t now = mt_now();
    if ((uint64_t)(now - MT_LOAD(read_at)) >= READING_GAP_MICROS &&
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0) {
        int64_t earned =
            ((int64_t)used.tv_sec * MT_MICROS_PER_SECOND + used.tv_nsec / 1000) / PARTS;
        MT_STORE(read_at, now);
        MT_STORE(earned_micros, earned);
        mt_raise(&spent_micros, earned); /* quiet hours buy no more than the reserve */
    }
}

bool mt_budget_allows(mt_evidence_kind sought)
{
    int64_t reserve = sought == MT_KEPT ? LEAK_RESERVE_MICROS : PEAK_RESERVE_MICROS;
    if (MT_LOAD(spent_micros) - MT_LOAD(earned_micros) >= reserve) {
        read_earnings();
    }
    return MT_LOAD(spent_micros) - MT_LOAD(earned_micros) < reserve;
}

void mt_budget_spend(int64_t micros)
{
    MT_ADD(spent_micros, micros);
}
