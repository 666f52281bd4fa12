#include "collector/backends/evidence.h"

#include <stdlib.h>
#include <string.h>

#include "collector/backends/workers.h"
#include "collector/samples.h"

/* A profiled request can have as many samples as its worker's queue holds. */
enum { MOST_PER_WORKER = 512, MOST_WAITING = 4 * MOST_PER_WORKER };

static const apr_interval_time_t LONGEST_WAIT = 120 * APR_USEC_PER_SEC;

static struct waiting {
    const mt_worker *worker; /* NULL if the place is free */
    uint64_t worker_id;
    apr_time_t since;
    mt_sample evidence;
} waiting[MOST_WAITING];

static int waiting_count;

static bool place(const mt_collector *collector, const mt_worker *worker, mt_sample *evidence)
{
    mt_row_id row, own = {(uint32_t)evidence->route, (uint32_t)(evidence->route >> 32)};
    if (evidence->kind == MT_RETAINED) {
        mt_sample_take(collector, evidence, worker);
        return true;
    }
    if (!mt_worker_find_row(worker, own, &row) || worker->rows[own.row].is_uncounted) {
        return false;
    }
    row = evidence->kind != MT_KEPT ? worker->rows[own.row].latest_row : row;
    evidence->route = mt_row_number(row);
    mt_sample_take(collector, evidence, worker);
    return true;
}

bool mt_evidence_take(const mt_collector *collector, const mt_worker *worker, mt_sample *evidence)
{
    if (place(collector, worker, evidence)) {
        return true;
    }
    struct waiting *free_place = NULL;
    int own = 0;
    for (struct waiting *each = waiting; each < waiting + MOST_WAITING; each++) {
        own += each->worker == worker;
        free_place = free_place || each->worker ? free_place : each;
    }
    if (!free_place || own >= MOST_PER_WORKER) {
        return false;
    }
    free_place->worker = worker;
    free_place->worker_id = worker->id;
    free_place->since = collector->now;
    memcpy(&free_place->evidence, evidence, mt_sample_size(evidence));
    waiting_count++;
    return true;
}

void mt_evidence_place_waiting(const mt_collector *collector)
{
    for (struct waiting *each = waiting; waiting_count && each < waiting + MOST_WAITING; each++) {
        if (each->worker && (each->worker->id != each->worker_id ||
                             llabs(collector->now - each->since) > LONGEST_WAIT ||
                             place(collector, each->worker, &each->evidence))) {
            each->worker = NULL;
            waiting_count--;
        }
    }
}
