#include "collector/backends/watch.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "collector/backends/deaths.h"
#include "collector/backends/discovery.h"
#include "collector/backends/workers.h"

enum {
    /* A worker that /proc does not show, and that has no connection, is dropped after this long. */
    UNHEARD_SECONDS = 600,
    PSS_PER_TICK = 2, /* each takes milliseconds */
    CPU_PARTS = 500   /* extra scans between ticks use at most 1/500 of a CPU */
};

static bool has_gone(const mt_collector *collector, const mt_worker *worker)
{
    if (mt_worker_is_connected(collector, worker)) {
        return false; /* the end of its connection will tell how it went */
    }
    return worker->local_pid
               ? !mt_worker_is_alive(worker)
               : llabs(apr_time_sec(collector->now) - mt_shared_number(worker->heard_time)) >
                     UNHEARD_SECONDS;
}

static void forget_the_gone(const mt_collector *collector)
{
    MT_EACH_WORKER (worker, collector->segment->backends) {
        if (worker->end_time || !has_gone(collector, worker)) {
            continue;
        }
        if (worker->id && worker->local_pid) {
            mt_deaths_note_end(collector, worker);
        }
        else {
            mt_worker_remove(collector->segment->backends, worker, collector->now);
        }
    }
}

static void read_pss(mt_backends *all)
{
    static const mt_worker *last;
    for (int i = 0; i < PSS_PER_TICK && (last = mt_worker_after(all, last)); i++) {
        mt_child_slot *slot = mt_worker_slot(all, last);
        if (last->local_pid) {
            MT_STORE(slot->pss_bytes, mt_process_pss_bytes((pid_t)last->local_pid));
            MT_STORE(slot->pss_anon_bytes, MT_LOAD(slot->anon_bytes));
        }
    }
}

static void add_history(const mt_collector *collector)
{
    mt_backends *all = collector->segment->backends;
    int64_t time = apr_time_sec(collector->now), sums[MT_BACKENDS] = {0};
    MT_EACH_WORKER (worker, all) {
        mt_child_slot *slot = mt_worker_slot(all, worker);
        mt_backend_place *backend = mt_worker_backend(all, worker);
        int64_t bytes = mt_max(mt_shared_number(MT_LOAD(slot->anon_bytes)), 0);
        if (bytes) {
            mt_series_add(&slot->anon_series, time, bytes);
        }
        sums[backend - all->places] += bytes;
        MT_STORE(backend->used_time, time);
    }
    for (int i = 0; i < MT_BACKENDS; i++) {
        if (sums[i]) {
            mt_series_add(&all->places[i].anon_series, time, sums[i]);
        }
    }
}

static struct {
    apr_time_t time;
    int64_t cpu_micros;
} last_look;

static void look(const mt_collector *collector)
{
    clock_t before = clock();
    forget_the_gone(collector);
    mt_discover_workers(collector);
    mt_workers_refresh(collector->segment->backends);
    last_look.time = collector->now;
    last_look.cpu_micros = (int64_t)(clock() - before) * APR_USEC_PER_SEC / CLOCKS_PER_SEC;
}

static void tick(const mt_collector *collector)
{
    look(collector);
    read_pss(collector->segment->backends);
    add_history(collector);
}

/* Set when a child has seen a new process listening at a destination. */
static bool is_wanted;
static apr_time_t wanted_time; /* of the last look for that reason */

static void receive(const mt_collector *collector, const void *message, size_t size)
{
    is_wanted = true;
}

static bool has_listener_without_agent(const mt_destinations *all)
{
    for (const mt_destination *each = all->places; each < all->places + MT_DESTINATIONS; each++) {
        if (MT_LOAD(each->listener_pid) && !MT_LOAD(each->backend)) {
            return true;
        }
    }
    return false;
}

/* The kernel's high-water mark is lost when a worker exits, and without an agent there is no other
 * source. So while there is traffic, /proc is scanned up to once a second, within the CPU limit. */
static void look_if_wanted(const mt_collector *collector)
{
    apr_interval_time_t pause = llabs(collector->now - last_look.time);
    if ((is_wanted && llabs(collector->now - wanted_time) >= APR_USEC_PER_SEC) ||
        (pause >= mt_max(APR_USEC_PER_SEC, CPU_PARTS * last_look.cpu_micros) &&
         has_listener_without_agent(&collector->segment->backends->destinations))) {
        wanted_time = is_wanted ? collector->now : wanted_time;
        is_wanted = false;
        look(collector);
    }
}

const mt_duty mt_watch_duty = {.message_type = MT_MESSAGE_LISTENER,
                               .receive = receive,
                               .tick_interval = MT_SERIES_FIRST_STEP * APR_USEC_PER_SEC,
                               .tick = tick,
                               .flush = look_if_wanted};
