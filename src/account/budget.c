#include "account/budget.h"

#include "base/atomics.h"
#include "base/clock.h"

enum { READING_GAP_MICROS = 20000 }; /* the process's CPU time takes a system call */

static const struct {
    int64_t parts, reserve_micros;
} TERMS[MT_PURSES] = {[MT_FOR_LEAKS] = {50, 100000},       /* some 1,000 stacks of a framework */
                      [MT_FOR_NEW_SPIKES] = {100, 200000}, /* ten requests, however large */
                      [MT_FOR_KNOWN_SPIKES] = {100, 200000}};

/* A debt is what has been spent beyond what has been earned. */
static mt_word spent_micros[MT_PURSES], used_micros, read_at;

static int64_t earned_micros(mt_purse purse)
{
    return MT_LOAD(used_micros) / TERMS[purse].parts;
}

static void read_earnings(void)
{
    struct timespec used;
    int64_t now = mt_now();
    if ((uint64_t)(now - MT_LOAD(read_at)) >= READING_GAP_MICROS &&
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0) {
        MT_STORE(read_at, now);
        MT_STORE(used_micros, (int64_t)used.tv_sec * MT_MICROS_PER_SECOND + used.tv_nsec / 1000);
        for (mt_purse purse = 0; purse < MT_PURSES; purse++) {
            /* Quiet hours buy no more than the reserve. */
            mt_raise(&spent_micros[purse], earned_micros(purse));
        }
    }
}

static bool has_reserve(mt_purse purse)
{
    return MT_LOAD(spent_micros[purse]) - earned_micros(purse) < TERMS[purse].reserve_micros;
}

bool mt_budget_allows(mt_purse purse)
{
    if (!has_reserve(purse)) {
        read_earnings();
    }
    return has_reserve(purse);
}

void mt_budget_restart(void)
{
    for (mt_purse purse = 0; purse < MT_PURSES; purse++) {
        MT_STORE(spent_micros[purse], 0);
    }
    MT_STORE(used_micros, 0);
}

void mt_budget_spend(mt_purse purse, int64_t micros)
{
    MT_ADD(spent_micros[purse], micros);
}
