#include "collector/backends/cpu_times.h"

#include <stdlib.h>

#include <apr_strings.h>

#include "collector/backends/workers.h"
#include "store/cpu_times.h"

enum { MOST_WAITING = 4096 };

static const apr_interval_time_t LONGEST_WAIT = 120 * APR_USEC_PER_SEC;

typedef struct {
    const mt_worker *worker;
    uint64_t worker_id;
    mt_row_id own_row;
    mt_cpu_reason reason;
    apr_time_t since;
    mt_cpu_share share;
} waiting_time;

static waiting_time waiting[MOST_WAITING];
static int waiting_count;

/* Any child can write to the row, so its texts may have no end. */
static mt_route_key key_of(const mt_table *table, mt_row_id id)
{
    mt_route_key key = {MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER};
    if (id.row != MT_OTHER_ROW && mt_table_pin_again(table, id)) {
        const mt_route_key *shared = &table->rows[id.row].key;
        apr_cpystrn(key.vhost, shared->vhost, sizeof key.vhost);
        apr_cpystrn(key.method, shared->method, sizeof key.method);
        apr_cpystrn(key.handler, shared->handler, sizeof key.handler);
        apr_cpystrn(key.route, shared->route, sizeof key.route);
        mt_table_unpin(table, id);
    }
    return key;
}

static bool place(const mt_collector *collector, const waiting_time *time)
{
    mt_row_id row;
    if (!mt_worker_find_row(time->worker, time->own_row, &row) ||
        time->worker->rows[time->own_row.row].is_uncounted) {
        return false;
    }
    row = time->worker->rows[time->own_row.row].latest_row;
    mt_route_key key = key_of(&collector->segment->table, row);
    if (mt_cpu_is_wanted(collector->segment, time->reason, &key)) {
        mt_cpu_share_add(collector->segment, &time->share, &key, collector->now);
    }
    return true;
}

bool mt_cpu_times_take(const mt_collector *collector, const mt_worker *worker,
                       const mt_cpu_time *time)
{
    if (waiting_count == MOST_WAITING) {
        return false;
    }
    waiting[waiting_count] =
        (waiting_time){.worker = worker,
                       .worker_id = worker->id,
                       .own_row = {(uint32_t)time->route, (uint32_t)(time->route >> 32)},
                       .reason = time->reason,
                       .since = collector->now,
                       .share = mt_cpu_share_of(collector->segment, time)};
    waiting_count += !place(collector, &waiting[waiting_count]);
    return true;
}

void mt_cpu_times_place_waiting(const mt_collector *collector)
{
    int count = 0;
    for (const waiting_time *each = waiting; each < waiting + waiting_count; each++) {
        if (each->worker->id == each->worker_id &&
            llabs(collector->now - each->since) <= LONGEST_WAIT && !place(collector, each)) {
            waiting[count++] = *each;
        }
    }
    waiting_count = count;
}
