#include "collector/backends/workers.h"

#include <string.h>

#include <apr_strings.h>

#include "collector/backends/processes.h"
#include "collector/backends/routes.h"

/* Each worker's open connections. They end with this process, so they are not in the segment. */
static int connections[MT_WORKERS];

/* A worker's id is random and private, so no other process can impersonate it. */
static mt_worker *find_again(mt_backends *all, uint64_t id)
{
    MT_EACH_WORKER (worker, all) {
        if (worker->id == id) {
            return worker;
        }
    }
    return NULL;
}

/* Removes earlier entries for this pid that have no connection: one found in /proc, or one from an
 * earlier hello. Otherwise one process could fill the table by sending hellos with new ids. */
static void forget_earlier(const mt_collector *collector, pid_t pid, const mt_backend_place *own)
{
    mt_backends *all = collector->segment->backends;
    MT_EACH_WORKER (worker, all) {
        if (worker->local_pid == pid && !mt_worker_is_connected(collector, worker)) {
            mt_backend_place *backend = mt_worker_backend(all, worker);
            if (backend->key.has_agent || backend == own) {
                mt_worker_remove(all, worker, collector->now);
            }
            else {
                mt_backend_remove(all, backend);
            }
        }
    }
}

/* Makes the worker's release the backend's present one, unless another worker has it already: a
 * master that is being replaced can still start workers of its old release. */
static void note_release(mt_backends *all, const mt_worker *worker, apr_time_t since)
{
    mt_backend_place *backend = mt_worker_backend(all, worker);
    bool is_new = (worker->release != backend->release || !backend->release_time) &&
                  since >= backend->release_time;
    MT_EACH_WORKER (other, all) {
        is_new &= other == worker || !other->id || other->backend != worker->backend ||
                  other->release != worker->release;
    }
    if (is_new) {
        backend->release = worker->release;
        backend->release_time = since;
    }
}

/* `pid` is 0 for a process that cannot be seen. */
static mt_backend_place *use_backend(const mt_collector *collector, const mt_wire_hello *hello,
                                     pid_t pid, uid_t user)
{
    /* A worker may have connected before it gave up root. */
    mt_backend_key key = {.user = pid ? mt_process_user(pid, user) : user,
                          .identity = hello->identity,
                          .host = hello->host,
                          .has_agent = !hello->has_declined};
    mt_store_text(key.name, sizeof key.name, *hello->name ? hello->name : hello->kind);
    mt_store_text(key.kind, sizeof key.kind, hello->kind);
    mt_backend_place *backend = mt_backend_use(collector->segment->backends, &key, collector->now);
    if (backend) {
        memcpy(backend->setting, hello->setting, sizeof backend->setting);
        memcpy(backend->shortfall, hello->shortfall, sizeof backend->shortfall);
        MT_STORE(backend->max_workers, hello->max_workers);
    }
    return backend;
}

static bool is_listed(mt_backends *all, const mt_backend_place *backend, pid_t pid)
{
    MT_EACH_WORKER (worker, all) {
        if (worker->local_pid == pid && mt_worker_backend(all, worker) == backend) {
            return true;
        }
    }
    return false;
}

/* A worker that has declined to measure is listed as if found in /proc, and NULL is returned. */
static mt_worker *add(const mt_collector *collector, const mt_wire_hello *hello, pid_t pid,
                      uid_t user)
{
    mt_backends *all = collector->segment->backends;
    mt_process process;
    bool is_visible = pid > 0 && mt_process_read(pid, &process);
    mt_backend_place *backend = use_backend(collector, hello, is_visible ? pid : 0, user);
    if (!backend || (hello->has_declined && (!is_visible || is_listed(all, backend, pid)))) {
        return NULL;
    }
    if (is_visible) {
        forget_earlier(collector, pid, backend);
    }
    mt_worker *worker =
        mt_worker_add(all, backend, pid > 0 ? pid : mt_max(mt_min(hello->pid, INT_MAX), 1),
                      apr_time_sec(hello->since), collector->now);
    if (worker) {
        worker->local_pid = is_visible ? pid : 0;
        worker->birth_tick = is_visible ? process.birth_tick : 0;
        worker->parent_pid = is_visible ? process.parent : 0;
        worker->dismissal_token = mt_dismissal_token(hello->release, hello->pid);
        connections[worker - all->workers] = 0;
    }
    if (!worker || hello->has_declined) {
        return NULL;
    }
    worker->id = hello->worker;
    worker->release = hello->release;
    note_release(all, worker, mt_max(mt_min(hello->since, apr_time_now()), 1));
    return worker;
}

/* Until a backend has answered a ticket, it may be behind any destination that gets none. So this
 * has them all tried again. */
static void announce(mt_backends *all, const mt_backend_place *backend, mt_way way)
{
    if (!mt_destinations_lead_to(&all->destinations, backend - all->places)) {
        MT_ADD(all->destinations.agents_heard[way], 1);
    }
}

mt_worker *mt_worker_greet(const mt_collector *collector, const mt_wire_hello *hello, pid_t pid,
                           uid_t user)
{
    mt_backends *all = collector->segment->backends;
    mt_worker *worker = find_again(all, hello->worker);
    worker = worker ? worker : add(collector, hello, pid, user);
    if (worker) {
        mt_child_slot *slot = mt_worker_slot(all, worker);
        connections[worker - all->workers]++;
        mt_worker_backend(all, worker)->key.has_agent = true;
        worker->threads = hello->threads;
        worker->end_time = worker->is_cut_off = 0;
        MT_STORE(mt_worker_backend(all, worker)->cgroup_id, (int64_t)hello->cgroup_id);
        MT_STORE(mt_worker_backend(all, worker)->cgroup_bytes, hello->cgroup_bytes);
        MT_STORE(slot->birth_bytes, mt_shared_number(hello->birth_bytes));
        MT_STORE(slot->requests, mt_max(mt_shared_number(hello->requests), 0));
        MT_STORE(slot->has_ledger, hello->has_ledger);
        announce(all, mt_worker_backend(all, worker), (mt_way)hello->way);
    }
    return worker;
}

mt_worker *mt_worker_of_ticket(const mt_collector *collector, const mt_ticket_place *ticket)
{
    mt_worker *worker =
        &collector->segment->backends->workers[(uint64_t)ticket->worker % MT_WORKERS];
    return mt_ticket_is_claimed(ticket) && worker->id && worker->id == ticket->worker_id ? worker
                                                                                         : NULL;
}

bool mt_worker_is_connected(const mt_collector *collector, const mt_worker *worker)
{
    return worker->id && connections[worker - collector->segment->backends->workers] > 0;
}

bool mt_worker_is_alive(const mt_worker *worker)
{
    mt_process process;
    return worker->local_pid > 0 && worker->local_pid <= INT_MAX &&
           mt_process_read((pid_t)worker->local_pid, &process) &&
           process.birth_tick == worker->birth_tick;
}

/* An application can close the agent's descriptor and live on. */
bool mt_worker_disconnect(const mt_collector *collector, mt_worker *worker)
{
    return --connections[worker - collector->segment->backends->workers] <= 0 &&
           !mt_worker_is_alive(worker);
}

void mt_worker_take_record(const mt_collector *collector, mt_worker *worker,
                           const mt_wire_record *record, apr_time_t permit_time)
{
    mt_child_slot *slot = mt_worker_slot(collector->segment->backends, worker);
    mt_backend_place *backend = mt_worker_backend(collector->segment->backends, worker);
    MT_STORE(slot->requests, mt_shared_number(MT_LOAD(slot->requests)) + 1);
    if (record->flags & MT_WIRE_RETIRING && !atomic_exchange(&slot->is_exiting, true)) {
        MT_ADD(collector->segment->header->retirements.retired, 1);
        MT_STORE(backend->permit_time, collector->now);
    }
    else if (permit_time) {
        atomic_compare_exchange_strong(&backend->permit_time, &permit_time, 0);
    }
    MT_STORE(slot->ledger_interval_bytes, record->ledger_interval_bytes);
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        MT_STORE(slot->background[kind], record->background[kind]);
    }
    mt_worker_take_balances(collector, worker, record);
}
