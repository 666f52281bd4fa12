#include "account/report.h"

#include <unistd.h>

#include "account/calls.h"
#include "base/clock.h"

enum { SMALLEST_PART = 200 }; /* of the total, that is worth a message */

static int64_t bytes_of(const mt_report *report, const mt_estimate *estimate)
{
    return report->kind == MT_KEPT ? mt_owner_bytes(&estimate->lasting) : estimate->at_peak_bytes;
}

static bool is_listed(const mt_report *report, uint32_t stack)
{
    for (int i = 0; i < report->count; i++) {
        if (report->stacks[i].stack == stack) {
            return true;
        }
    }
    return false;
}

static void offer(mt_report *report, uint32_t stack, int64_t bytes)
{
    int at = report->count;
    report->count += report->count < MT_STACKS_PER_REPORT;
    for (; at > 0 && report->stacks[at - 1].bytes < bytes; at--) {
        if (at < MT_STACKS_PER_REPORT) {
            report->stacks[at] = report->stacks[at - 1];
        }
    }
    if (at < MT_STACKS_PER_REPORT) {
        report->stacks[at].stack = stack;
        report->stacks[at].bytes = bytes;
    }
}

void mt_report_fill(mt_report *report, const mt_estimate *estimates)
{
    for (const mt_estimate *first = estimates; first; first = first->next) {
        uint32_t stack = first->origin.stack;
        report->total_bytes += bytes_of(report, first);
        if (stack && bytes_of(report, first) > 0 && !is_listed(report, stack)) {
            /* One stack has an estimate for each size and kind of block. */
            int64_t bytes = 0;
            for (const mt_estimate *at = first; at; at = at->next) {
                bytes += at->origin.stack == stack ? bytes_of(report, at) : 0;
            }
            offer(report, stack, bytes);
        }
    }
}

void mt_report_send(const mt_report *report)
{
    if (!report->count || !mt_events.found) {
        return;
    }
    mt_evidence evidence = {.route = report->route,
                            .suspect = report->suspect,
                            .report = (uint64_t)getpid() << 40 ^ (uint64_t)mt_now(),
                            .kind = report->kind,
                            .total_bytes = report->total_bytes,
                            .samples = report->samples,
                            .age = report->age,
                            .is_fatal = report->is_fatal};
    for (int i = 0; i < report->count; i++) {
        evidence.bytes = report->stacks[i].bytes;
        pthread_mutex_lock(&mt_the_ledger.lock);
        mt_calls_load(report->stacks[i].stack, &evidence.stack);
        pthread_mutex_unlock(&mt_the_ledger.lock);
        if (evidence.stack.depth && evidence.bytes > report->total_bytes / SMALLEST_PART) {
            mt_events.found(&evidence);
        }
    }
}
