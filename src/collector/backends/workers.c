#include "collector/backends/workers.h"

#include <string.h>

#include <apr_strings.h>

#include "collector/backends/processes.h"
#include "model/human.h"
#include "model/schema.h"

static const struct {
    const char *name;
    mt_way way;
} KINDS[MT_BACKEND_KIND_COUNT] = {
#define X(constant, kind, setting)                        \
    {kind, (constant) == MT_PHP_FPM       ? MT_BY_FASTCGI \
           : (constant) == MT_WSGI_DAEMON ? MT_BY_WSGI    \
                                          : MT_BY_HTTP},
    MT_BACKEND_KINDS(X)
#undef X
};

/* How many each worker has. They end with this process, so they are not in the segment. */
static int connections[MT_WORKERS];

/* A worker's id is its secret, so nobody else can pass for it. */
static mt_worker *find_again(mt_backends *all, uint64_t id)
{
    MT_EACH_WORKER (worker, all) {
        if (worker->id == id) {
            return worker;
        }
    }
    return NULL;
}

/* What was found in /proc gives way to the agent's own account. So does an earlier account without
 * a connection, or one process could fill all places by saying hello under ever new ids. */
static void forget_earlier(const mt_collector *collector, pid_t pid)
{
    mt_backends *all = collector->segment->backends;
    MT_EACH_WORKER (worker, all) {
        if (worker->local_pid == pid && !mt_worker_is_connected(collector, worker)) {
            mt_backend_place *backend = mt_worker_backend(all, worker);
            if (backend->key.has_agent) {
                mt_worker_remove(all, worker);
            }
            else {
                mt_backend_remove(all, backend);
            }
        }
    }
}

/* A restart may bring other code, so the routes' verdicts are then tried anew. A worker that is
 * merely replaced has the same master, in the upper half, and the same release. A master that
 * cannot be seen is known by its release alone, or all containers would have the same. */
static uint64_t start_of(const mt_collector *collector, const mt_wire_hello *hello,
                         const mt_process *process)
{
    mt_process parent;
    if (hello->kind == MT_WSGI_DAEMON) {
        return (uint64_t)collector->generation;
    }
    bool is_forked = hello->max_workers > 0 || hello->kind != MT_PUMA;
    process = process && is_forked && mt_process_read(process->parent, &parent) ? &parent : process;
    uint64_t master =
        process ? (uint64_t)process->birth_tick << 32 ^ (uint64_t)process->pid : hello->release;
    return mt_hash(0, &master, sizeof master) << 32 |
           (uint32_t)mt_hash(0, &hello->release, sizeof hello->release);
}

/* Several masters can share a name, and one's new worker is then no restart of the backend. */
static bool has_sibling(mt_backends *all, const mt_worker *worker)
{
    MT_EACH_WORKER (other, all) {
        if (other != worker && other->backend == worker->backend && other->start == worker->start) {
            return true;
        }
    }
    return false;
}

static mt_worker *add(const mt_collector *collector, const mt_wire_hello *hello, pid_t pid,
                      uid_t user)
{
    mt_backends *all = collector->segment->backends;
    mt_process process;
    bool is_visible = pid > 0 && mt_process_read(pid, &process);
    /* A worker may have connected before it gave up root. */
    mt_backend_key key = {.user = is_visible ? mt_process_user(pid, user) : user,
                          .has_agent = true};
    mt_store_text(key.name, sizeof key.name, *hello->name ? hello->name : KINDS[hello->kind].name);
    apr_cpystrn(key.kind, KINDS[hello->kind].name, sizeof key.kind);
    if (is_visible) {
        forget_earlier(collector, pid);
    }
    mt_backend_place *backend = mt_backend_use(all, &key, collector->now);
    mt_worker *worker =
        backend
            ? mt_worker_add(all, backend, pid > 0 ? pid : mt_max(mt_min(hello->pid, INT_MAX), 1),
                            apr_time_sec(hello->since), collector->now)
            : NULL;
    if (worker) {
        worker->id = hello->worker;
        worker->local_pid = is_visible ? pid : 0;
        worker->birth_tick = is_visible ? process.birth_tick : 0;
        worker->start = start_of(collector, hello, is_visible ? &process : NULL);
        if (!has_sibling(all, worker)) {
            MT_STORE(backend->start, worker->start);
        }
        connections[worker - all->workers] = 0;
    }
    return worker;
}

/* Until a ticket has come back from a backend, any silent destination may be the way to it. */
static void announce(mt_backends *all, const mt_backend_place *backend, mt_way way)
{
    for (int i = 0; i < MT_DESTINATIONS; i++) {
        if (MT_LOAD(all->destinations.places[i].backend) == backend - all->places + 1) {
            return;
        }
    }
    MT_ADD(all->destinations.agents_heard[way], 1);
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
        worker->threads = hello->threads;
        MT_STORE(slot->birth_bytes, mt_shared_number(hello->birth_bytes));
        MT_STORE(slot->requests, mt_max(mt_shared_number(hello->requests), 0));
        MT_STORE(slot->has_ledger, hello->has_ledger);
        MT_STORE(mt_worker_backend(all, worker)->max_workers, hello->max_workers);
        announce(all, mt_worker_backend(all, worker), KINDS[hello->kind].way);
    }
    return worker;
}

bool mt_worker_is_outdated(const mt_worker *worker, uint64_t start)
{
    return worker->start != start && worker->start >> 32 == start >> 32;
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

void mt_worker_report_death(const mt_collector *collector, const mt_worker *worker)
{
    mt_backends *all = collector->segment->backends;
    mt_backend_place *backend = mt_worker_backend(all, worker);
    apr_pool_t *pool = collector->scratch;
    const char *name = MT_SHARED_TEXT(pool, backend->key.name);
    mt_child child;
    mt_schema_clear(&mt_child_schema, &child);
    mt_worker_read(all, worker, collector->now, &child, pool);
    mt_deaths_add(collector->segment->children.deaths, &child, name, collector->now);
    MT_ADD(backend->deaths, 1);

    const mt_running *largest = mt_length(child.running) ? mt_list_item(child.running, 0) : NULL;
    const char *doing =
        largest ? apr_psprintf(pool, "in %s %s, which had reached %s after %.1f s", largest->method,
                               largest->url, mt_human_bytes(pool, largest->bytes), largest->seconds)
                : "with no large request running";
    collector->say(MT_SAY_WARNING, APR_SUCCESS,
                   apr_psprintf(pool, "worker %" APR_INT64_T_FMT " of %s died at a size of %s, %s",
                                child.pid, name, mt_human_bytes(pool, child.anon_bytes), doing));
}

bool mt_worker_find_row(const mt_worker *worker, mt_row_id own, mt_row_id *row)
{
    if (own.row >= MT_WIRE_ROWS || !worker->rows[own.row].is_known ||
        worker->rows[own.row].own_epoch != own.epoch) {
        return false;
    }
    *row = worker->rows[own.row].row;
    return true;
}

/* Only through a ticket does a worker's row come to stand for one of the table's. */
static mt_row_id row_or_other(const mt_worker *worker, mt_row_id own)
{
    mt_row_id row = {MT_OTHER_ROW, 0};
    mt_worker_find_row(worker, own, &row);
    return row;
}

void mt_worker_learn_row(const mt_collector *collector, mt_worker *worker, mt_row_id own,
                         mt_row_id row, mt_row_id latest_row)
{
    mt_row_id known;
    if (own.row >= MT_WIRE_ROWS) {
        return;
    }
    worker->rows[own.row].latest_row = latest_row;
    worker->rows[own.row].is_uncounted = false;
    if (mt_worker_find_row(worker, own, &known) && mt_row_number(known) == mt_row_number(row)) {
        return;
    }
    worker->rows[own.row].own_epoch = own.epoch;
    worker->rows[own.row].row = row;
    worker->rows[own.row].is_known = true;
    mt_child_slot *slot = mt_worker_slot(collector->segment->backends, worker);
    for (int i = 0; i < MT_ROUTE_SHARES; i++) {
        MT_STORE(slot->shares[i].route, row_or_other(worker, worker->share_rows[i]));
    }
}

void mt_worker_take_record(const mt_collector *collector, mt_worker *worker,
                           const mt_wire_record *record, apr_time_t turn_time)
{
    mt_child_slot *slot = mt_worker_slot(collector->segment->backends, worker);
    mt_backend_place *backend = mt_worker_backend(collector->segment->backends, worker);
    MT_STORE(slot->requests, mt_shared_number(MT_LOAD(slot->requests)) + 1);
    worker->rows[record->row.row].is_uncounted = true;
    if (record->flags & MT_WIRE_RETIRING && !atomic_exchange(&slot->is_exiting, true)) {
        MT_ADD(collector->segment->header->retirements.retired, 1);
        MT_STORE(backend->turn_time, collector->now);
    }
    else if (turn_time) {
        atomic_compare_exchange_strong(&backend->turn_time, &turn_time, 0);
    }
    MT_STORE(slot->ledger_interval_bytes, record->ledger_interval_bytes);
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        MT_STORE(slot->background[kind], record->background[kind]);
    }
    for (uint32_t i = 0; i < record->share_count; i++) {
        mt_wire_share sent;
        memcpy(&sent, &record->shares[i], sizeof sent);
        mt_row_id own = worker->share_rows[sent.place] = MT_LOAD(sent.share.route);
        MT_STORE(sent.share.route, row_or_other(worker, own));
        memcpy(&slot->shares[sent.place], &sent.share, sizeof sent.share);
    }
}
