#include "collector/backends/deaths.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include <apr_strings.h>

#include "collector/backends/listener.h"
#include "collector/backends/workers.h"
#include "model/human.h"
#include "model/schema.h"
#include "model/workers.h"

/* A service manager signals a master and its workers together, so the master's dismissal can come
 * this long after their exit. */
static const apr_interval_time_t MASTERS_DELAY = APR_USEC_PER_SEC;

/* Saves a walk over all workers in each round. An earlier collector may have left some. */
static bool may_have_ended = true;

void mt_deaths_take_dismissal(const mt_collector *collector, const mt_wire_dismissal *dismissal,
                              int64_t sender)
{
    mt_backends *all = collector->segment->backends;
    all->dismissals[all->dismissal_count++ % MT_DISMISSALS] =
        (mt_dismissal){mt_dismissal_token(dismissal->release, dismissal->pid), sender,
                       apr_time_sec(collector->now)};
}

/* If the worker's parent is known, only that process may dismiss it. A dismissal from before its
 * birth was for an earlier process with that pid. */
static bool was_dismissed(mt_backends *all, const mt_worker *worker)
{
    int64_t since = MT_LOAD(mt_worker_slot(all, worker)->since);
    for (uint64_t i = 0; i < MT_DISMISSALS && i < all->dismissal_count; i++) {
        const mt_dismissal *each = &all->dismissals[i];
        if (each->token == worker->dismissal_token && each->time >= since &&
            (!worker->parent_pid || worker->parent_pid == each->sender)) {
            return true;
        }
    }
    return false;
}

void mt_deaths_note_end(const mt_collector *collector, mt_worker *worker)
{
    worker->end_time = worker->end_time ? worker->end_time : collector->now;
    may_have_ended = true;
}

static void log_death(const mt_collector *collector, const mt_worker *worker, apr_time_t time)
{
    mt_backends *all = collector->segment->backends;
    mt_backend_place *backend = mt_worker_backend(all, worker);
    apr_pool_t *pool = collector->scratch;
    const char *name = MT_SHARED_TEXT(pool, backend->key.name);
    mt_child child;
    mt_schema_clear(&mt_child_schema, &child);
    mt_worker_read(all, worker, time, &child, pool);
    mt_deaths_add(collector->segment->children.deaths, &child, name, time);
    mt_largest_add_death(&backend->largest, &child, time);
    MT_ADD(backend->deaths, 1);

    const mt_running *largest = mt_length(child.running) ? mt_list_item(child.running, 0) : NULL;
    const char *doing =
        largest ? apr_psprintf(pool, "in %s %s, which had reached %s after %.1f s", largest->method,
                               largest->url, mt_human_bytes(pool, largest->bytes), largest->seconds)
                : "with no large request running";
    collector->say(MT_SAY_WARNING, APR_SUCCESS,
                   apr_psprintf(pool,
                                "worker %" APR_INT64_T_FMT " of %s died at a size of %s%s, %s",
                                child.pid, name, child.expected_bytes ? "about " : "",
                                mt_human_bytes(pool, mt_worker_likely_bytes(&child)), doing));
}

void mt_deaths_settle(const mt_collector *collector)
{
    mt_backends *all = collector->segment->backends;
    if (!may_have_ended) {
        return;
    }
    may_have_ended = false;
    MT_EACH_WORKER (worker, all) {
        if (!worker->end_time) {
            continue;
        }
        apr_time_t time = mt_max(mt_min(worker->end_time, collector->now), 1);
        bool is_excused = worker->is_cut_off || was_dismissed(all, worker);
        if (!is_excused && worker->end_time <= collector->now &&
            collector->now - time < MASTERS_DELAY) {
            may_have_ended = true;
            continue;
        }
        if (!is_excused) {
            log_death(collector, worker, time);
        }
        mt_worker_remove(all, worker, collector->now);
    }
}

/* The socket usually outlasts a reload, so a worker can reconnect to say goodbye. If the socket is
 * new, a missing goodbye proves nothing. The same holds for mod_wsgi's daemons, which the reload
 * ends. */
static void start(const mt_collector *collector)
{
    mt_backends *all = collector->segment->backends;
    struct stat status;
    uint64_t socket_id = fstat(mt_agents_listener, &status) ? 0 : status.st_ino;
    MT_EACH_WORKER (worker, all) {
        const char *kind = mt_worker_backend(all, worker)->key.kind;
        if (!worker->end_time &&
            (socket_id != all->socket_id || !strncmp(kind, "mod_wsgi", MT_KIND_SIZE))) {
            worker->is_cut_off = true;
        }
    }
    all->socket_id = socket_id;
}

static void tick(const mt_collector *collector)
{
    MT_EACH_WORKER (worker, collector->segment->backends) {
        if (worker->id && !mt_worker_is_connected(collector, worker) &&
            mt_process_has_exited(worker->local_pid)) {
            mt_deaths_note_end(collector, worker);
        }
    }
}

const mt_duty mt_deaths_duty = {
    .start = start, .tick_interval = APR_USEC_PER_SEC / 2, .tick = tick};
