#include "collector/backends/discovery.h"

#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "collector/backends/processes.h"

#define FPM_MASTER "php-fpm: master process"
#define FPM_POOL "php-fpm: pool "

typedef struct {
    const mt_collector *collector;
    const mt_list *processes;
    apr_hash_t *listed; /* the workers so far, by pid */
} search;

typedef struct {
    const mt_destination *destination;
    mt_process listener;
    const char *title;
} server;

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static const mt_process *find_process(const search *in, int64_t pid)
{
    MT_EACH (const mt_process, process, in->processes) {
        if (process->pid == pid) {
            return process;
        }
    }
    return NULL;
}

static mt_worker *listed_worker(const search *in, const mt_process *process)
{
    return apr_hash_get(in->listed, &(int64_t){process->pid}, sizeof(int64_t));
}

/* Workers that have not yet said hello belong with those that have. */
static mt_backend_place *backend_with_agent(const search *in, const mt_list *group)
{
    MT_EACH (const mt_process, process, group) {
        const mt_worker *worker = listed_worker(in, process);
        if (worker && worker->id) {
            return mt_worker_backend(in->collector->segment->backends, worker);
        }
    }
    return NULL;
}

static void list_group(const search *in, const mt_list *group, const char *name, const char *kind,
                       const char *address, uint64_t identity)
{
    mt_backends *all = in->collector->segment->backends;
    apr_time_t now = in->collector->now;
    mt_backend_place *backend = backend_with_agent(in, group);
    MT_EACH (const mt_process, process, group) {
        const mt_worker *known = listed_worker(in, process);
        backend = backend || !known ? backend : mt_worker_backend(all, known);
    }
    if (!backend) {
        mt_backend_key key = {.user = mt_process_user(APR_ARRAY_IDX(group, 0, mt_process).pid, 0),
                              .identity = identity};
        mt_store_text(key.name, sizeof key.name, name);
        apr_cpystrn(key.kind, kind, sizeof key.kind);
        backend = mt_backend_use(all, &key, now);
    }
    if (backend && address) {
        mt_backend_set_address(all, backend, address);
    }
    MT_EACH (const mt_process, process, group) {
        mt_worker *worker =
            backend && !listed_worker(in, process)
                ? mt_worker_add(all, backend, process->pid, mt_process_since(process, now), now)
                : NULL;
        if (worker) {
            worker->local_pid = process->pid;
            worker->birth_tick = process->birth_tick;
            worker->parent_pid = process->parent;
            apr_hash_set(in->listed, &worker->local_pid, sizeof(int64_t), worker);
        }
    }
}

/* Returns the name of the process's group within its server, or NULL if it is no worker. */
typedef const char *group_finder(const search *in, const server *own, const mt_process *process);

/* The master listens for all pools, and only a worker's title tells whose it is. */
static const char *fpm_pool_of(const search *in, const server *own, const mt_process *process)
{
    const char *title = process->parent == own->listener.pid
                            ? mt_process_title(process->pid, in->collector->scratch)
                            : "";
    return starts_with(title, FPM_POOL) ? title + strlen(FPM_POOL) : NULL;
}

/* Passenger's workers outlive the preloader that forked them, but stay in its core's session. */
static const char *passenger_title_of(const search *in, const server *own,
                                      const mt_process *process)
{
    const char *title = process->session == own->listener.session
                            ? mt_process_title(process->pid, in->collector->scratch)
                            : "";
    bool is_worker = (starts_with(title, "Passenger ") && strstr(title, "App: ")) ||
                     strstr(title, "/wsgi-loader.py");
    return is_worker ? title : NULL;
}

/* Lists each group as a backend, which is named after the group unless `name` is given. */
static void list_groups(const search *in, const server *own, group_finder *group_of,
                        const char *kind, const char *name)
{
    apr_pool_t *pool = in->collector->scratch;
    apr_hash_t *groups = apr_hash_make(pool);
    MT_EACH (const mt_process, process, in->processes) {
        const char *key = group_of(in, own, process);
        if (key) {
            mt_list *group = apr_hash_get(groups, key, APR_HASH_KEY_STRING);
            group = group ? group : apr_array_make(pool, 1, sizeof *process);
            apr_hash_set(groups, key, APR_HASH_KEY_STRING, group);
            APR_ARRAY_PUSH(group, mt_process) = *process;
        }
    }
    for (apr_hash_index_t *at = apr_hash_first(pool, groups); at; at = apr_hash_next(at)) {
        const char *key = apr_hash_this_key(at);
        list_group(in, apr_hash_this_val(at), name ? name : key, kind, NULL,
                   mt_backend_identity(own->title, key));
    }
}

static bool is_worker(const server *own, const mt_process *process)
{
    pid_t listener = own->listener.pid;
    return process->parent == listener && (MT_LOAD(own->destination->way) == MT_BY_FCGID ||
                                           mt_processes_are_alike(listener, process->pid));
}

static const char *kind_of(const server *own)
{
    static const char *const known[] = {"gunicorn", "puma", "unicorn", "uvicorn", "uwsgi"};
    for (size_t i = 0; i < MT_COUNT_OF(known); i++) {
        if (starts_with(own->listener.command, known[i]) || starts_with(own->title, known[i])) {
            return known[i];
        }
    }
    return mt_way_kind(MT_LOAD(own->destination->way));
}

/* Lists the listener's children as workers, or the listener itself if it forks none. */
static void list_workers(const search *in, const server *own)
{
    apr_pool_t *pool = in->collector->scratch;
    mt_backends *all = in->collector->segment->backends;
    mt_list *group = apr_array_make(pool, 1, sizeof(mt_process));
    MT_EACH (const mt_process, process, in->processes) {
        if (is_worker(own, process)) {
            APR_ARRAY_PUSH(group, mt_process) = *process;
        }
    }
    const char *address = MT_SHARED_TEXT(pool, own->destination->address);
    int64_t way = MT_LOAD(own->destination->way);
    bool is_proxied = way == MT_BY_FASTCGI || way == MT_BY_HTTP || way == MT_BY_OTHER_PROXY;
    mt_worker *itself = listed_worker(in, &own->listener);
    if (is_proxied && (!group->nelts || (itself && itself->id))) {
        group->nelts = 0;
        APR_ARRAY_PUSH(group, mt_process) = own->listener;
    }
    else if (itself) {
        apr_hash_set(in->listed, &itself->local_pid, sizeof(int64_t), NULL);
        mt_worker_remove(all, itself, in->collector->now); /* it was seen before it had forked */
    }
    if (group->nelts) {
        list_group(in, group, address, kind_of(own), is_proxied ? address : NULL,
                   mt_backend_identity(address, ""));
    }
}

static mt_unlisted look_behind(const search *in, const mt_destination *destination, int64_t pid)
{
    const mt_process *listener = find_process(in, pid);
    if (!listener) {
        return MT_UNLISTED_HIDDEN;
    }
    if (!strcmp(listener->command, "systemd")) {
        return MT_UNLISTED_ACTIVATED;
    }
    server own = {destination, *listener, mt_process_title(listener->pid, in->collector->scratch)};
    if (starts_with(own.title, FPM_MASTER)) {
        list_groups(in, &own, fpm_pool_of, "php-fpm", NULL);
    }
    else if (MT_LOAD(destination->way) == MT_BY_PASSENGER) {
        list_groups(in, &own, passenger_title_of, mt_way_kind(MT_BY_PASSENGER), "Passenger");
    }
    else {
        list_workers(in, &own);
    }
    return MT_LISTED;
}

static search begin_search(const mt_collector *collector)
{
    search in = {collector, mt_processes_read(collector->scratch),
                 apr_hash_make(collector->scratch)};
    MT_EACH_WORKER (worker, collector->segment->backends) {
        apr_hash_set(in.listed, &worker->local_pid, sizeof(int64_t), worker);
    }
    return in;
}

void mt_discover_workers(const mt_collector *collector)
{
    mt_destinations *all = &collector->segment->backends->destinations;
    apr_hash_t *outcomes = apr_hash_make(collector->scratch); /* by listener */
    search in = {0};
    for (mt_destination *each = all->places; each < all->places + MT_DESTINATIONS; each++) {
        int64_t pid = MT_LOAD(each->listener_pid);
        if (pid <= 0) {
            continue;
        }
        in = in.processes ? in : begin_search(collector);
        const mt_destination *same = apr_hash_get(outcomes, &pid, sizeof pid);
        mt_unlisted outcome =
            same ? (mt_unlisted)MT_LOAD(same->unlisted) : look_behind(&in, each, pid);
        MT_STORE(each->unlisted, outcome);
        apr_hash_set(outcomes, apr_pmemdup(collector->scratch, &pid, sizeof pid), sizeof pid, each);
    }
}
