/* The few stacks that hold the most, on their way out of the worker. */
#ifndef MEMTRACK_ACCOUNT_REPORT_H
#define MEMTRACK_ACCOUNT_REPORT_H

#include "account/estimates.h"

typedef struct {
    uint64_t route;
    int64_t suspect;
    mt_evidence_kind kind;
    int64_t total_bytes, samples, age;
    bool is_fatal;
    int count;
    struct {
        uint32_t stack;
        int64_t bytes;
    } stacks[MT_STACKS_PER_REPORT];
} mt_report;

/* Lists the stacks of these estimates by what they keep, or held at the peak, as the report's kind
 * says. With the lock of mt_the_ledger. */
void mt_report_fill(mt_report *report, const mt_estimate *estimates);

/* Hands each stack to mt_events.found. Between mt_enter and mt_leave, without that lock. */
void mt_report_send(const mt_report *report);

#endif
