#include "store/largest.h"

#include <apr_strings.h>

#include "model/route.h"
#include "model/schema.h"
#include "model/workers.h"

/* Long enough to span a weekly job. */
static const apr_interval_time_t MEMORY = apr_time_from_sec(8 * 24 * 3600);

/* A mark rises only by more than 1/128, or a leaking worker would rewrite it after every
 * request. */
enum { LEAST_RISE_PARTS = 128 };

MT_WARM int64_t mt_mark_bytes(const mt_mark *mark, apr_time_t now)
{
    int64_t bytes = mt_shared_number(MT_LOAD(mark->bytes));
    return bytes > 0 && MT_LOAD(mark->time) >= now - MEMORY ? bytes : MT_ABSENT;
}

MT_WARM bool mt_mark_wants(const mt_mark *mark, int64_t bytes, apr_time_t now)
{
    int64_t known = mt_max(mt_mark_bytes(mark, now), 0);
    return bytes > known + known / LEAST_RISE_PARTS;
}

void mt_mark_offer(mt_mark *mark, const mt_mark_holder *holder)
{
    if (mt_mark_wants(mark, holder->bytes, holder->time) &&
        mt_write_begin(&mark->version, MT_LOAD(mark->version), holder->time)) {
        mark->holder = *holder;
        MT_STORE(mark->bytes, holder->bytes);
        MT_STORE(mark->time, holder->time);
        mt_write_end(&mark->version);
    }
}

void mt_mark_raise(mt_mark *mark, int64_t bytes, apr_time_t now)
{
    if (mt_mark_wants(mark, bytes, now)) {
        mt_mark_offer(mark, &(mt_mark_holder){.time = now, .bytes = bytes});
    }
}

void mt_largest_add_death(mt_largest *largest, const mt_child *worker, apr_time_t now)
{
    mt_mark_raise(&largest->worker, mt_worker_own_bytes(worker), now);
    if (mt_length(worker->running)) {
        const mt_running *request = mt_list_item(worker->running, 0);
        mt_mark_holder spike = {.time = now, .bytes = mt_running_spike_bytes(worker)};
        spike.route_bytes = spike.bytes;
        apr_cpystrn(spike.key.method, request->method, sizeof spike.key.method);
        mt_running_route(request, spike.key.route);
        mt_mark_offer(&largest->spike, &spike);
    }
}

void mt_largest_reset(mt_largest *largest)
{
    MT_STORE(largest->worker.time, 0);
    MT_STORE(largest->spike.time, 0);
    MT_STORE(largest->most_running, 0);
}

static bool read_holder(const mt_mark *mark, apr_time_t now, mt_mark_holder *holder)
{
    return mt_mark_bytes(mark, now) > 0 &&
           mt_read_whole(&mark->version, holder, &mark->holder, sizeof *holder);
}

static mt_cause cause_of(const mt_mark_holder *holder, apr_pool_t *pool)
{
    const mt_route_key *key = &holder->key;
    int64_t bytes = mt_min(mt_shared_number(holder->route_bytes), mt_shared_number(holder->bytes));
    if (bytes <= 0) {
        return (mt_cause){0};
    }
    mt_route route;
    mt_route_init(&route, pool, MT_SHARED_TEXT(pool, key->vhost), MT_SHARED_TEXT(pool, key->method),
                  MT_SHARED_TEXT(pool, key->handler), MT_SHARED_TEXT(pool, key->route));
    return (mt_cause){*key->vhost ? route.id : NULL, mt_route_title(pool, &route), bytes};
}

void mt_largest_read(const mt_largest *largest, apr_time_t now, mt_sizing *sizing, apr_pool_t *pool)
{
    sizing->concurrency = mt_max(mt_shared_number(MT_LOAD(largest->most_running)), 1);
    mt_mark_holder holder;
    if (read_holder(&largest->worker, now, &holder)) {
        sizing->largest_bytes = mt_max(mt_shared_number(holder.bytes), 0);
        sizing->largest_time = apr_time_sec(holder.time);
        sizing->keeper = cause_of(&holder, pool);
    }
    if (read_holder(&largest->spike, now, &holder)) {
        sizing->spike_bytes = mt_max(mt_shared_number(holder.bytes), 0);
        sizing->spiker = cause_of(&holder, pool);
    }
}
