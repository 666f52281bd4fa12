/* The core's entry points. With these, any process can have its requests measured: nothing from
 * here down uses APR or httpd. */
#ifndef MEMTRACK_RUNTIME_CORE_H
#define MEMTRACK_RUNTIME_CORE_H

#include "account/kept_routes.h"
#include "base/measures.h"

typedef struct {
    mt_account_events events;
    mt_word *pool_block_bytes; /* follows what APR takes for its blocks; NULL without APR */
    const char *obstacle;      /* why no function may be rebound, or NULL */
} mt_core_options;

typedef struct {
    const char *obstacle; /* why the heap is not measured, or NULL; valid for good */
    const char *notice;   /* NULL, or sentences on an interpreter whose frames cannot be read */
    bool has_unknown_interpreter; /* which is the obstacle */
    bool has_php;
} mt_core_state;

/* Once in each worker, while it has one thread. Bindings of the caller's own are added before. */
mt_core_state mt_core_start(const mt_core_options *options);

/* Makes a forked process a worker of its own, while it has one thread; any other fork stays inert.
 * Where no ancestor has started the core, this starts it. Otherwise the probes stay as they were
 * and only the events are taken from the options, which may then be NULL. The ledger starts empty,
 * so the caller drops or zeroes each account and owner that has been used, and sets the
 * background's mirror again. */
mt_core_state mt_core_restart(const mt_core_options *options);

/* Starts a request's account, and binds this thread to it. An account is zeroed before its first
 * use, may serve any number of requests in turn, and is never freed. */
void mt_core_open(mt_account *account);

/* From now on this thread charges that account, or with NULL none. */
static inline void mt_core_bind(mt_account *account)
{
    mt_thread.account = account;
}

/* Sets the measures that any worker has, from the request's meter. */
static inline void mt_core_read(const mt_meter *meter, bool has_heap,
                                int64_t values[MT_MEASURE_COUNT])
{
    values[MT_PEAK_BYTES] = has_heap ? mt_meter_own_peak(meter) : MT_ABSENT;
    values[MT_HEAP_BYTES] = has_heap ? meter->heap_bytes : MT_ABSENT;
    values[MT_HEAP_CALLS] = has_heap ? meter->heap_calls : MT_ABSENT;
    values[MT_GROWS] = has_heap ? meter->grows : MT_ABSENT;
    values[MT_RELEASES] = has_heap ? meter->releases : MT_ABSENT;
    values[MT_SUBPROCESS_PEAK_BYTES] = has_heap ? meter->programs.peak_bytes : MT_ABSENT;
}

/* Where an ended request belongs. */
typedef struct mt_request_end {
    mt_kept_routes *routes; /* NULL if what it still holds is to become background */
    mt_row_id row;          /* of its route, among those */
    int64_t connections;    /* open in the worker, or 0 */
    /* Passes the request on, while it still has its orders and before its samples leave. */
    void (*publish)(mt_account *account, const struct mt_request_end *ending,
                    const mt_kept_status *kept_status);
} mt_request_end;

/* Ends a request, in a child or an agent: its route takes what it still holds, it is published, and
 * its samples are sent. With NULL it is counted nowhere. Between mt_enter and mt_leave. */
void mt_core_end(mt_account *account, const mt_request_end *ending);

#endif
