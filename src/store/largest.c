#include "store/largest.h"

#include "model/route.h"

/* Long enough to hold a weekly job. */
static const apr_interval_time_t MEMORY = apr_time_from_sec(8 * 24 * 3600);

/* A worker that leaks would otherwise be written down after every request. */
enum { LEAST_RISE_PARTS = 128 };

MT_WARM bool mt_largest_wants(const mt_largest *largest, int64_t own_bytes, apr_time_t now)
{
    int64_t known = mt_max(mt_shared_number(MT_LOAD(largest->own_bytes)), 0);
    return own_bytes >
           (MT_LOAD(largest->time) < now - MEMORY ? 0 : known + known / LEAST_RISE_PARTS);
}

void mt_largest_offer(mt_largest *largest, const mt_largest_worker *worker)
{
    if (mt_largest_wants(largest, worker->own_bytes, worker->time) &&
        mt_write_begin(&largest->version, MT_LOAD(largest->version), worker->time)) {
        largest->worker = *worker;
        MT_STORE(largest->own_bytes, worker->own_bytes);
        MT_STORE(largest->time, worker->time);
        mt_write_end(&largest->version);
    }
}

void mt_largest_reset(mt_largest *largest)
{
    MT_STORE(largest->time, 0);
    MT_STORE(largest->most_running, 0);
}

void mt_largest_read(const mt_largest *largest, apr_time_t now, mt_sizing *sizing, apr_pool_t *pool)
{
    sizing->concurrency = mt_max(mt_shared_number(MT_LOAD(largest->most_running)), 1);
    mt_largest_worker worker;
    if (MT_LOAD(largest->time) < now - MEMORY ||
        !mt_read_whole(&largest->version, &worker, &largest->worker, sizeof worker)) {
        return;
    }
    sizing->largest_bytes = mt_max(mt_shared_number(worker.own_bytes), 0);
    sizing->largest_time = apr_time_sec(worker.time);
    int64_t route_bytes = mt_min(mt_shared_number(worker.route_bytes), sizing->largest_bytes);
    if (route_bytes > 0) {
        mt_route route;
        mt_route_init(&route, pool, MT_SHARED_TEXT(pool, worker.key.vhost),
                      MT_SHARED_TEXT(pool, worker.key.method),
                      MT_SHARED_TEXT(pool, worker.key.handler),
                      MT_SHARED_TEXT(pool, worker.key.route));
        sizing->top_route_id = route.id;
        sizing->top_route = mt_route_title(pool, &route);
        sizing->saving_bytes = route_bytes;
        sizing->spike_bytes = worker.is_spike ? route_bytes : 0;
    }
}
