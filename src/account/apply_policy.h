/* Carries out a request's orders: when to take stacks, and what becomes of them. A request with
 * the usual orders pays only for having them copied, until it grows large. */
#ifndef MEMTRACK_ACCOUNT_APPLY_POLICY_H
#define MEMTRACK_ACCOUNT_APPLY_POLICY_H

#include "account/capture.h"
#include "account/sites.h"

void mt_policy_apply_now(mt_account *account);

/* On the request's thread, after mt_core_open. Later orders replace earlier ones. */
static inline void mt_policy_apply(mt_account *account, const mt_orders *orders)
{
    bool is_soon_greedy = orders->greedy_bytes && orders->greedy_bytes < 2 * MT_ALARM_STEP_BYTES;
    account->orders = *orders;
    if (MT_UNLIKELY(orders->spike_from_bytes | orders->leak_interval | orders->profile.epoch |
                    orders->ledger_interval | account->capture.interval | is_soon_greedy)) {
        mt_policy_apply_now(account);
    }
}

/* At each of the account's alarms. */
void mt_policy_on_alarm(mt_account *account);

/* For each sampled heap block of a request that has orders to look for a leak. */
void mt_policy_on_block(mt_account *account, const void *block, int64_t size);

/* Call where the interpreter refuses `size` more bytes and ends the request, so that the stack is
 * that of the refused allocation. */
void mt_policy_on_refusal(mt_account *account, int64_t size);

/* Call where the request has waited for a program whose peak was `size` bytes. */
void mt_policy_on_program(mt_account *account, int64_t size);

/* How a request ended. */
typedef struct {
    uint64_t route;     /* any number that tells it from other routes; 0 for "(other)" */
    int64_t peak_bytes; /* as measured */
    bool is_dropped;    /* it is counted nowhere */
} mt_outcome;

/* Whether mt_policy_finish has anything to do. */
static inline bool mt_policy_needs_finish(const mt_account *account)
{
    const mt_capture *capture = &account->capture;
    return capture->interval | capture->samples | capture->is_timed |
           account->orders.leak_interval | account->orders.profile.epoch |
           MT_LOAD(mt_own_site_count);
}

/* For mt_core_end, between mt_enter and mt_leave. May call mt_events.sampled. */
void mt_policy_finish(mt_account *account, const mt_outcome *outcome);

/* Forgets every sample, as the ledger does at a restart. */
void mt_policy_restart(void);

#endif
