#include "store/backends.h"

#include <signal.h>
#include <string.h>

#include <apr_strings.h>

#include "model/schema.h"
#include "model/workers.h"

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

static bool is_name_taken(const mt_backends *all, const mt_backend_place *own, const char *name)
{
    for (const mt_backend_place *place = all->places; place < all->places + MT_BACKENDS; place++) {
        if (place != own && MT_LOAD(place->used_time) &&
            !strncmp(place->key.name, name, sizeof place->key.name)) {
            return true;
        }
    }
    return false;
}

static void set_key(const mt_backends *all, mt_backend_place *place, mt_backend_key key)
{
    char name[MT_BACKEND_SIZE - sizeof " (256)"];
    apr_cpystrn(name, key.name, sizeof name);
    for (int number = 2; number <= MT_BACKENDS && is_name_taken(all, place, key.name); number++) {
        apr_snprintf(key.name, sizeof key.name, "%s (%d)", name, number);
    }
    place->key = key;
}

/* A recreated container has a new `host`. It takes over the entry of a match that has no
 * workers. */
static mt_backend_place *find_backend(mt_backends *all, const mt_backend_key *key)
{
    mt_backend_place *vacant = NULL;
    for (mt_backend_place *place = all->places; place < all->places + MT_BACKENDS; place++) {
        const mt_backend_key *its = &place->key;
        if (MT_LOAD(place->used_time) && its->identity == key->identity && its->user == key->user &&
            !strncmp(its->kind, key->kind, sizeof its->kind)) {
            if (its->host == key->host || !its->host || !key->host) {
                return place;
            }
            vacant = has_workers(all, place) ? vacant : place;
        }
    }
    return vacant;
}

/* Evicts the least recently used entry. NULL if even that one has workers. */
static mt_backend_place *make_room(mt_backends *all, apr_time_t now)
{
    mt_backend_place *oldest = all->places;
    for (mt_backend_place *place = all->places; place < all->places + MT_BACKENDS; place++) {
        oldest = MT_LOAD(place->used_time) < MT_LOAD(oldest->used_time) ? place : oldest;
    }
    if (has_workers(all, oldest)) {
        MT_STORE(all->left_out_time, apr_time_sec(now));
        return NULL;
    }
    mt_backend_remove(all, oldest);
    return oldest;
}

mt_backend_place *mt_backend_use(mt_backends *all, const mt_backend_key *key, apr_time_t now)
{
    mt_backend_place *place = find_backend(all, key);
    /* /proc can show a new worker before its hello, which must not clear `has_agent`. Only an
     * unanswered ticket does that. */
    if (place && !key->has_agent &&
        mt_destinations_lead_to(&all->destinations, place - all->places)) {
        return place;
    }
    place = place ? place : make_room(all, now);
    if (place) {
        set_key(all, place, *key);
        *place->shortfall = '\0';
        atomic_store(&place->used_time, apr_time_sec(now));
    }
    return place;
}

void mt_backend_set_address(mt_backends *all, mt_backend_place *backend, const char *address)
{
    for (mt_backend_place *place = all->places; place < all->places + MT_BACKENDS; place++) {
        if (place != backend && !strncmp(place->address, address, sizeof place->address) &&
            !has_workers(all, place)) {
            mt_backend_remove(all, place);
        }
    }
    apr_cpystrn(backend->address, address, sizeof backend->address);
}

void mt_backend_remove(mt_backends *all, mt_backend_place *backend)
{
    MT_EACH_WORKER (worker, all) {
        if (mt_worker_backend(all, worker) == backend) {
            mt_worker_remove(all, worker, 0);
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

void mt_worker_remove(mt_backends *all, mt_worker *worker, apr_time_t now)
{
    mt_children slots = mt_worker_slots(all);
    mt_child_slot *slot = mt_worker_slot(all, worker);
    mt_backend_place *backend = mt_worker_backend(all, worker);
    mt_child sizes = {0};
    mt_child_read_sizes(slot, &sizes);
    mt_mark_raise(&backend->largest.worker, mt_worker_own_bytes(&sizes), now);
    MT_STORE(backend->master_pid, worker->parent_pid);
    mt_child_release(&slots, slot);
    worker->id = 0;
}

void mt_worker_raise_marks(mt_backends *all, const mt_worker *worker, const mt_wire_marks *marks,
                           apr_time_t now)
{
    mt_child_slot *slot = mt_worker_slot(all, worker);
    mt_backend_place *backend = mt_worker_backend(all, worker);
    mt_raise(&slot->anon_max_bytes, mt_shared_number(marks->anon_bytes));
    mt_raise(&backend->largest.most_running, mt_shared_number(marks->running));
    /* A request can allocate more than it ever touches. */
    int64_t gained = mt_subtract(MT_LOAD(slot->anon_max_bytes), MT_LOAD(slot->birth_bytes));
    mt_mark_raise(&backend->largest.spike, mt_min(mt_shared_number(marks->request_bytes), gained),
                  now);
    if (marks->running > 0) {
        MT_STORE(backend->has_worked, true);
    }
}

static bool is_fpm_pool(const mt_backend_place *backend)
{
    return !strncmp(backend->key.kind, "php-fpm", sizeof backend->key.kind);
}

/* For a worker without an agent, which is listed because httpd has sent its server a request.
 * Which of php-fpm's pools got that is not known, but PHP installs the handler for its time limit
 * in a worker's first request. The signal depends on whether PHP was built for threads. */
static bool shows_work(const mt_backend_place *backend, mt_process_past past)
{
    return !is_fpm_pool(backend) ||
           past.caught_signals & (1ULL << (SIGPROF - 1) | 1ULL << (SIGRTMIN - 1));
}

void mt_workers_refresh(mt_backends *all)
{
    int64_t counts[MT_BACKENDS] = {0};
    MT_EACH_WORKER (worker, all) {
        mt_child_slot *slot = mt_worker_slot(all, worker);
        mt_backend_place *backend = mt_worker_backend(all, worker);
        int64_t pid = worker->local_pid;
        if (!mt_child_refresh(slot, pid)) {
            continue;
        }
        mt_raise(&backend->most_workers, ++counts[backend - all->places]);
        mt_process_past past = mt_process_past_of((pid_t)pid);
        if (past.most_anon_bytes > 0 && worker->local_pid == pid) {
            mt_raise(&slot->anon_max_bytes, past.most_anon_bytes);
            mt_raise(&backend->has_worked, !worker->id && shows_work(backend, past));
        }
    }
}

void mt_backends_reset(mt_backends *all)
{
    for (int i = 0; i < MT_BACKENDS; i++) {
        if (MT_LOAD(all->places[i].used_time)) {
            mt_largest_reset(&all->places[i].largest);
            MT_STORE(all->places[i].most_workers, 0);
        }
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

bool mt_backend_take_permit(mt_backends *all, const mt_destination *destination, apr_time_t now)
{
    const uint64_t second = APR_USEC_PER_SEC;
    uint64_t place = (uint64_t)MT_LOAD(destination->backend) - 1;
    if (place >= MT_BACKENDS) {
        return false;
    }
    /* Free if |now - last| > 1 s. `last` can be ahead, since another child may have read the clock
     * after this one and yet have stored first. */
    int64_t last = MT_LOAD(all->places[place].permit_time);
    return (uint64_t)now - (uint64_t)last + second > 2 * second &&
           atomic_compare_exchange_strong(&all->places[place].permit_time, &last, now);
}

const char *mt_backend_name(const mt_backends *all, int64_t number, apr_pool_t *pool)
{
    bool is_known =
        number > 0 && number <= MT_BACKENDS && MT_LOAD(all->places[number - 1].used_time);
    return is_known ? MT_SHARED_TEXT(pool, all->places[number - 1].key.name) : NULL;
}

/* The setting that limits a server's workers, where no agent names it. */
static const char *setting_of(const char *kind)
{
    static const char *const settings[][2] = {{"php-fpm", "pm.max_children"},
                                              {"gunicorn", "workers"},
                                              {"puma", "workers"},
                                              {"mod_fcgid", "FcgidMaxProcesses"},
                                              {"passenger", "PassengerMaxPoolSize"}};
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

/* For a backend without workers: whether its master has exited. */
static bool has_ended(const mt_backend_place *idle)
{
    return mt_process_has_exited(MT_LOAD(idle->master_pid));
}

/* A pool with "pm = ondemand" stays in the sizing plan however long it has had no worker. */
static bool awaits_demand(const mt_backend_place *idle, apr_time_t now)
{
    return is_fpm_pool(idle) && MT_LOAD(idle->master_pid) > 0 &&
           mt_mark_bytes(&idle->largest.worker, now) > 0 && !has_ended(idle);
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
    backend->sizing.setting =
        *from->setting ? MT_SHARED_TEXT(pool, from->setting) : setting_of(backend->kind);
    backend->shortfall = *from->shortfall ? MT_SHARED_TEXT(pool, from->shortfall) : NULL;
    backend->sizing.max_workers = if_positive(&from->max_workers);
    backend->sizing.most_workers = if_positive(&from->most_workers);
    backend->sizing.largest_bytes = mt_mark_bytes(&from->largest.worker, now);
    backend->sizing.spike_bytes = mt_mark_bytes(&from->largest.spike, now);
    backend->sizing.concurrency = if_positive(&from->largest.most_running);
    backend->sizing.has_worked = MT_LOAD(from->has_worked) || if_positive(&from->deaths) > 0;
    backend->sizing.cgroup_id = (uint64_t)MT_LOAD(from->cgroup_id);
    backend->sizing.limit_bytes = if_positive(&from->cgroup_bytes);
    backend->sizing.local_pid = MT_LOAD(from->master_pid);
    MT_EACH_WORKER (worker, all) {
        if (mt_worker_backend(all, worker) == from) {
            mt_child *child = mt_list_add(pool, &backend->workers, &mt_child_schema);
            mt_worker_read(all, worker, now, child, pool);
            backend->anon_bytes = mt_add(backend->anon_bytes, child->anon_bytes);
            backend->sizing.local_pid = worker->local_pid;
        }
    }
    backend->sizing.has_ended = !backend->workers && has_ended(from);
    mt_list_sort_down(backend->workers, offsetof(mt_child, anon_bytes));
}

void mt_backends_read(mt_backends *all, apr_time_t oldest, apr_time_t now, mt_snapshot *snapshot,
                      apr_pool_t *pool)
{
    int64_t since = mt_max(apr_time_sec(oldest), 1);

    for (int i = 0; i < MT_BACKENDS && mt_worker_slots(all).count; i++) {
        const mt_backend_place *from = &all->places[i];
        int64_t used_time = atomic_load(&from->used_time);
        if (used_time >= since ||
            (used_time && (awaits_demand(from, now) || has_workers(all, from)))) {
            read_backend(all, from, now, mt_list_add(pool, &snapshot->backends, &mt_backend_schema),
                         pool);
        }
    }
    mt_destinations_read(&all->destinations, oldest, &snapshot->backends, pool);
    mt_list_sort_down(snapshot->backends, offsetof(mt_backend, anon_bytes));

    mt_server *server = &snapshot->server;
    server->agent_messages_refused = mt_max(if_positive(&all->refused), 0);
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        if (backend->shortfall) {
            mt_notice_add(pool, &server->notices, "agents",
                          apr_psprintf(pool, "In %s: %s", backend->name, backend->shortfall));
        }
    }
    if (MT_LOAD(all->other_version_time) >= since) {
        mt_notice_add(pool, &server->notices, "agents",
                      "An agent of another version was refused, so its backend is not measured. "
                      "Restart that backend, once its agent has the module's version.");
    }
    if (MT_LOAD(all->left_out_time) >= since) {
        mt_notice_add(pool, &server->notices, "agents",
                      "There are too many backends or workers, so some are not shown.");
    }
}
