#include "inspect/retention.h"

#include <unistd.h>

#include "account/sites.h"
#include "base/clock.h"
#include "base/process.h"
#include "inspect/copy.h"
#include "inspect/leftovers.h"
#include "inspect/schedule.h"

enum {
    SHORTEST_COOLDOWN_MICROS = 300000,
    /* The pause between copies is a factor times the last copy's CPU time. The factor rises by
     * COOLDOWN_FACTOR_STEP with each copy, so a short profile is up to date soon, and one that
     * stays on takes at most 2 % of a core. */
    COOLDOWN_FACTOR_STEP = 4,
    LARGEST_COOLDOWN_FACTOR = 50,
    LULL_MICROS = 100000, /* without a profiled request */
    BUSY_PERCENT = 1,     /* of the worker's CPU time, for copies where no lull comes */
    POLL_MICROS = 50000
};

/* Guarded by the interpreter's lock, except the atomics, which the copy's waiter sets. */
static struct {
    const mt_object_model *model;
    const mt_script_thread *thread;
    pid_t running_in; /* the process that has the thread, or 0 */
    bool has_new_samples, is_demanded;
    int64_t cooldown_factor;
    int64_t request_time;  /* of the last one, on the monotonic clock */
    int64_t worker_micros; /* the worker's CPU time at the last copy */
    mt_word cpu_micros;
    _Atomic bool is_copying;
} self;

MT_LARGE mt_inspection_part mt_retention_notice;

/* In the copy. */
static void summarize(const mt_question *question, mt_answer *answer)
{
    mt_graph *graph = mt_scratch(sizeof *graph);
    mt_graph_build(graph, question->model, question->anon_bytes);
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        const mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        int site = mt_sites_place_of(entry);
        /* A block that lies in no object is some C code's, and lives until that frees it. */
        if (site >= 0 && graph->samples[i].place != MT_IN_GARBAGE) {
            answer->reachable_bytes[site] += entry->weight;
        }
    }
    mt_leftovers_find(graph, answer);
}

static void take_answer(const mt_answer *answer)
{
    if (mt_enter()) {
        bool has_worked = answer->heap.outcome == MT_INSPECTED;
        mt_sites_take_check(has_worked ? answer->reachable_bytes : NULL);
        if (has_worked) {
            mt_leftovers_send(answer);
        }
        mt_leave();
    }
    MT_STORE(self.cpu_micros, answer->heap.cpu_micros);
    mt_inspections_resume();
    atomic_store(&self.is_copying, false);
}

/* False if no copy can be made now, and the caller should retry. */
static bool start_copy(void)
{
    if (!mt_inspections_pause()) {
        return false;
    }
    if ((self.model->prepare && !self.model->prepare()) || !mt_enter()) {
        mt_inspections_resume();
        return false;
    }
    mt_question question = {.model = self.model,
                            .anon_bytes = mt_process_own_size().anon_bytes,
                            .summarize = summarize};
    mt_heap_note failure;
    mt_sites_begin_check();
    atomic_store(&self.is_copying, true);
    if (!mt_copy_fits(question.anon_bytes) || !mt_copy_start(&question, take_answer, &failure)) {
        mt_sites_take_check(NULL);
        mt_inspections_resume();
        atomic_store(&self.is_copying, false);
    }
    mt_leave();
    return true;
}

/* Lets `memtrack check` wait for figures that are on their way. */
static void announce(bool is_due)
{
    if (mt_events.inspected && mt_enter()) {
        mt_retention_notice.kind = MT_RETENTION_PART;
        mt_retention_notice.pid = getpid();
        mt_retention_notice.is_check_due = is_due;
        mt_events.inspected(&mt_retention_notice);
        mt_leave();
    }
}

/* While requests keep coming, a copy is soon out of date and competes with them. So it waits for a
 * lull, unless the profile is one on demand, for which somebody is waiting. */
static bool awaits_lull(void)
{
    int64_t worked_micros = mt_clock_micros(CLOCK_PROCESS_CPUTIME_ID) - self.worker_micros;
    return !self.is_demanded &&
           mt_clock_micros(CLOCK_MONOTONIC) - self.request_time < LULL_MICROS &&
           100 * MT_LOAD(self.cpu_micros) > BUSY_PERCENT * worked_micros;
}

void mt_retention_run(void)
{
    while (self.has_new_samples) {
        announce(true);
        self.thread->sleep(
            mt_max(self.cooldown_factor * MT_LOAD(self.cpu_micros), SHORTEST_COOLDOWN_MICROS));
        while (awaits_lull()) {
            self.thread->sleep(LULL_MICROS);
        }
        if (start_copy()) {
            self.has_new_samples = self.is_demanded = false;
            self.worker_micros = mt_clock_micros(CLOCK_PROCESS_CPUTIME_ID);
            self.cooldown_factor =
                mt_min(self.cooldown_factor + COOLDOWN_FACTOR_STEP, LARGEST_COOLDOWN_FACTOR);
        }
        while (atomic_load(&self.is_copying)) {
            self.thread->sleep(POLL_MICROS);
        }
    }
    announce(false);
    self.running_in = 0;
}

void mt_retention_check_soon(const mt_object_model *model, const mt_script_thread *thread)
{
    mt_account *request = mt_thread.account;
    /* MemTrackDiagnose Off allows no copy. */
    if (!request->orders.greedy_bytes || (self.model && self.model != model)) {
        return;
    }
    self.has_new_samples = true;
    self.is_demanded |= request->orders.profile.memory_reasons & MT_PROFILE_DEMANDED;
    self.request_time = mt_clock_micros(CLOCK_MONOTONIC);
    if (self.running_in != getpid()) {
        self.model = model;
        self.thread = thread;
        atomic_store(&self.is_copying, false);
        self.running_in = getpid();
        mt_thread.account = NULL; /* the thread is no cost of the request's */
        if (!thread->start()) {
            self.running_in = 0;
        }
        mt_thread.account = request;
    }
    request->capture.awaits_check = self.running_in != 0;
}
