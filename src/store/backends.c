#include "store/backends.h"

#include <string.h>

#include "model/schema.h"

mt_children mt_worker_slots(mt_backends *all)
{
    int used = (int)mt_max(0, mt_min(MT_LOAD(all->workers_used), MT_WORKERS));
    return (mt_children){
        .slots = all->slots[0], .count = used, .running_count = MT_RUNNING_PER_WORKER};
}

mt_child_slot *mt_worker_slot(mt_backends *all, const mt_worker *worker)
{
    return (mt_child_slot *)all->slots[worker - all->workers];
}

mt_backend_place *mt_worker_backend(mt_backends *all, const mt_worker *worker)
{
    return &all->places[(uint64_t)worker->backend % MT_BACKENDS];
}

mt_worker *mt_worker_after(mt_backends *all, const mt_worker *worker)
{
    int used = mt_worker_slots(all).count;
    for (ptrdiff_t i = worker ? worker - all->workers + 1 : 0; i < used; i++) {
        if (atomic_load(&mt_worker_slot(all, &all->workers[i])->since)) {
            return &all->workers[i];
        }
    }
    return NULL;
}

static bool has_workers(mt_backends *all, const mt_backend_place *backend)
{
    MT_EACH_WORKER (worker, all) {
        if (mt_worker_backend(all, worker) == backend) {
            return true;
        }
    }
    return false;
}

mt_backend_place *mt_backend_use(mt_backends *all, const mt_backend_key *key, apr_time_t now)
{
    mt_backend_place *oldest = all->places;
    for (mt_backend_place *place = all->places; place < all->places + MT_BACKENDS; place++) {
        if (MT_LOAD(place->used_time) && !memcmp(&place->key, key, sizeof *key)) {
            MT_STORE(place->used_time, apr_time_sec(now));
            return place;
        }
        oldest = MT_LOAD(place->used_time) < MT_LOAD(oldest->used_time) ? place : oldest;
    }
    if (has_workers(all, oldest)) {
        MT_STORE(all->left_out_time, apr_time_sec(now));
        return NULL;
    }
    mt_backend_remove(all, oldest);
    oldest->key = *key;
    atomic_store(&oldest->used_time, apr_time_sec(now));
    return oldest;
}

void mt_backend_remove(mt_backends *all, mt_backend_place *backend)
{
    MT_EACH_WORKER (worker, all) {
        if (mt_worker_backend(all, worker) == backend) {
            mt_worker_remove(all, worker);
        }
    }
    for (int i = 0; i < MT_DESTINATIONS; i++) {
        atomic_compare_exchange_strong(&all->destinations.places[i].backend,
                                       &(int64_t){backend - all->places + 1}, 0);
    }
    atomic_store(&backend->used_time, 0);
    memset(backend, 0, sizeof *backend);
}

mt_worker *mt_worker_add(mt_backends *all, const mt_backend_place *backend, int64_t pid,
                         int64_t since, apr_time_t now)
{
    for (mt_worker *worker = all->workers; worker < all->workers + MT_WORKERS; worker++) {
        mt_child_slot *slot = mt_worker_slot(all, worker);
        if (!MT_LOAD(slot->since)) {
            *worker =
                (mt_worker){.backend = backend - all->places, .heard_time = apr_time_sec(now)};
            mt_raise(&all->workers_used, worker - all->workers + 1);
            MT_STORE(slot->pid, pid);
            atomic_store(&slot->since, mt_max(mt_min(since, apr_time_sec(now)), 1));
            return worker;
        }
    }
    MT_STORE(all->left_out_time, apr_time_sec(now));
    return NULL;
}

void mt_worker_remove(mt_backends *all, mt_worker *worker)
{
    mt_children slots = mt_worker_slots(all);
    mt_child_slot *slot = mt_worker_slot(all, worker);
    mt_raise(&mt_worker_backend(all, worker)->most_anon_bytes, MT_LOAD(slot->anon_max_bytes));
    mt_child_release(&slots, slot);
    worker->id = 0;
}

void mt_workers_refresh(mt_backends *all)
{
    MT_EACH_WORKER (worker, all) {
        int64_t pid = worker->local_pid;
        mt_process_size size = pid > 0 ? mt_process_size_of((pid_t)pid) : (mt_process_size){0};
        if (size.anon_bytes > 0 && worker->local_pid == pid) {
            mt_child_set_size(mt_worker_slot(all, worker), size);
        }
    }
}

void mt_backends_reset(mt_backends *all)
{
    for (int i = 0; i < MT_BACKENDS; i++) {
        MT_STORE(all->places[i].most_anon_bytes, 0);
    }
}

void mt_worker_read(mt_backends *all, const mt_worker *worker, apr_time_t now, mt_child *child,
                    apr_pool_t *pool)
{
    mt_children slots = mt_worker_slots(all);
    mt_child_read(&slots, mt_worker_slot(all, worker), now, child, pool);
    child->generation = child->connections = child->open_connections = MT_ABSENT;
    if (!worker->id) {
        child->requests = child->unseen_bytes = MT_ABSENT;
    }
}

bool mt_backend_take_turn(mt_backends *all, const mt_destination *destination, apr_time_t now)
{
    const uint64_t second = APR_USEC_PER_SEC;
    uint64_t place = (uint64_t)MT_LOAD(destination->backend) - 1;
    if (place >= MT_BACKENDS) {
        return false;
    }
    /* Another child may have read the clock later, and yet have been quicker. */
    int64_t last = MT_LOAD(all->places[place].turn_time);
    return (uint64_t)now - (uint64_t)last + second > 2 * second &&
           atomic_compare_exchange_strong(&all->places[place].turn_time, &last, now);
}

const char *mt_backend_name(const mt_backends *all, int64_t number, apr_pool_t *pool)
{
    bool is_known =
        number > 0 && number <= MT_BACKENDS && MT_LOAD(all->places[number - 1].used_time);
    return is_known ? MT_SHARED_TEXT(pool, all->places[number - 1].key.name) : NULL;
}

static const char *setting_of(const char *kind)
{
#define X(constant, name, setting) {name, setting},
    static const char *const settings[][2] = {MT_BACKEND_KINDS(X){"mod_fcgid", "FcgidMaxProcesses"},
                                              {"passenger", "PassengerMaxPoolSize"}};
#undef X
    for (size_t i = 0; i < MT_COUNT_OF(settings); i++) {
        if (!strcmp(kind, settings[i][0])) {
            return settings[i][1];
        }
    }
    return NULL;
}

static int64_t if_positive(const mt_word *word)
{
    int64_t number = mt_shared_number(MT_LOAD(*word));
    return number > 0 ? number : MT_ABSENT;
}

static void read_backend(mt_backends *all, const mt_backend_place *from, apr_time_t now,
                         mt_backend *backend, apr_pool_t *pool)
{
    backend->name = MT_SHARED_TEXT(pool, from->key.name);
    backend->kind = MT_SHARED_TEXT(pool, from->key.kind);
    backend->agent = from->key.has_agent != 0;
    backend->address = *from->address ? MT_SHARED_TEXT(pool, from->address) : NULL;
    backend->deaths = backend->agent ? mt_max(if_positive(&from->deaths), 0) : MT_ABSENT;
    backend->anon_history = mt_series_read(&from->anon_series, pool);
    backend->sizing.setting = setting_of(backend->kind);
    backend->sizing.max_workers = if_positive(&from->max_workers);
    backend->sizing.worker_bytes = if_positive(&from->most_anon_bytes);
    MT_EACH_WORKER (worker, all) {
        if (mt_worker_backend(all, worker) == from) {
            mt_child *child = mt_list_add(pool, &backend->workers, &mt_child_schema);
            mt_worker_read(all, worker, now, child, pool);
            backend->anon_bytes = mt_add(backend->anon_bytes, child->anon_bytes);
        }
    }
    mt_list_sort_down(backend->workers, offsetof(mt_child, anon_bytes));
}

void mt_backends_read(mt_backends *all, apr_time_t oldest, apr_time_t now, mt_snapshot *snapshot,
                      apr_pool_t *pool)
{
    int64_t since = mt_max(apr_time_sec(oldest), 1);

    for (int i = 0; i < MT_BACKENDS && mt_worker_slots(all).count; i++) {
        const mt_backend_place *from = &all->places[i];
        int64_t used_time = atomic_load(&from->used_time);
        if (used_time >= since || (used_time && has_workers(all, from))) {
            read_backend(all, from, now, mt_list_add(pool, &snapshot->backends, &mt_backend_schema),
                         pool);
        }
    }
    mt_destinations_read(&all->destinations, oldest, &snapshot->backends, pool);
    mt_list_sort_down(snapshot->backends, offsetof(mt_backend, anon_bytes));

    mt_server *server = &snapshot->server;
    server->agent_messages_refused = mt_max(if_positive(&all->refused), 0);
    if (MT_LOAD(all->other_version_time) >= since) {
        mt_notice_add(pool, &server->notices, "agents",
                      "An agent of another version was refused. Give the module and its agents "
                      "the same version, and restart both.");
    }
    if (MT_LOAD(all->left_out_time) >= since) {
        mt_notice_add(pool, &server->notices, "agents",
                      "There are too many backends or workers, so some are not shown.");
    }
}
