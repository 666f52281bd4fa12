#include "cli/input/fleet.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "cli/input/snapshots.h"
#include "format/json_read.h"
#include "model/schema.h"
#include "model/route.h"

enum {
    /* More than there are cores, because most of a fetch is waiting, above all on a dead host. */
    MOST_THREADS = 32,
    MISSED_PUSHES = 3,       /* one or two are a hiccup */
    FILE_FRESH_SECONDS = 300 /* for a snapshot that does not say how often it is renewed */
};

typedef struct {
    const mt_fleet *fleet;
    const char **sources; /* of each of the fleet's hosts */
    atomic_int next;
} queue;

typedef struct {
    queue *work;
    apr_pool_t *pool;
    pthread_t thread;
    bool is_started;
} fetcher;

/* NULL if the user has not asked for it. */
static mt_host *add_host(mt_fleet *fleet, const char *name)
{
    if (fleet->only && fnmatch(fleet->only, name, 0) != 0) {
        return NULL;
    }
    mt_host *host = apr_array_push(fleet->hosts);
    *host = (mt_host){.name = name, .age_seconds = MT_ABSENT};
    return host;
}

static void conclude_host(const mt_fleet *fleet, mt_host *host, int64_t age_seconds,
                          int64_t fresh_seconds)
{
    if (host->problem) {
        mt_schema_clear(&mt_snapshot_schema, &host->snapshot);
        return;
    }
    host->age_seconds = age_seconds;
    host->is_stale =
        age_seconds >= (fleet->stale_after_seconds ? fleet->stale_after_seconds : fresh_seconds);
}

static void *fetch_until_done(void *argument)
{
    const fetcher *self = argument;
    const mt_fleet *fleet = self->work->fleet;
    for (int i; (i = self->work->next++) < fleet->hosts->nelts;) {
        mt_host *host = mt_list_item(fleet->hosts, i);
        const char *source = self->work->sources[i];
        host->problem =
            mt_snapshot_fetch(self->pool, fleet->options, source, fleet->all_time, &host->snapshot);
        int64_t time = host->snapshot.server.time;
        int64_t age = time > 0 ? mt_max(apr_time_sec(apr_time_now()) - time, 0) : MT_ABSENT;
        conclude_host(fleet, host, mt_source_is_url(source) ? 0 : age, FILE_FRESH_SECONDS);
    }
    return NULL;
}

/* A pool that one thread may use while others use theirs. */
static apr_pool_t *private_pool(apr_pool_t *parent)
{
    apr_allocator_t *allocator = NULL;
    apr_pool_t *pool = NULL;
    if (apr_allocator_create(&allocator) != APR_SUCCESS) {
        mt_fail("out of memory");
    }
    apr_pool_create_ex(&pool, parent, NULL, allocator);
    apr_allocator_owner_set(allocator, pool);
    return pool;
}

static void fetch_all(queue *work)
{
    fetcher fetchers[MOST_THREADS];
    int count = (int)mt_min(work->fleet->hosts->nelts, MOST_THREADS);
    curl_global_init(CURL_GLOBAL_DEFAULT); /* not thread-safe in every libcurl */
    for (fetcher *own = fetchers; own < fetchers + count; own++) {
        *own = (fetcher){.work = work, .pool = private_pool(work->fleet->pool)};
        own->is_started = pthread_create(&own->thread, NULL, fetch_until_done, own) == 0;
        if (!own->is_started) {
            fetch_until_done(own);
        }
    }
    for (const fetcher *own = fetchers; own < fetchers + count; own++) {
        if (own->is_started) {
            pthread_join(own->thread, NULL);
        }
    }
}

static void read_sources(mt_fleet *fleet, const apr_array_header_t *sources)
{
    queue work = {.fleet = fleet};
    work.sources = apr_palloc(fleet->pool, (size_t)sources->nelts * sizeof(char *));
    apr_hash_t *by_name = apr_hash_make(fleet->pool);
    for (int i = 0; i < sources->nelts; i++) {
        const char *source = APR_ARRAY_IDX(sources, i, const char *);
        const char *name = mt_host_name(fleet->pool, source);
        const char *label = mt_stored_copy(fleet->pool, mt_source_label(fleet->pool, source));
        const char *first = apr_hash_get(by_name, name, APR_HASH_KEY_STRING);
        /* A proxy can offer many servers under one name, each at a path of its own. */
        name = first && strcmp(first, label) != 0 ? label : name;
        apr_hash_set(by_name, name, APR_HASH_KEY_STRING, label);
        if (add_host(fleet, name)) {
            work.sources[fleet->hosts->nelts - 1] = source;
        }
    }
    fetch_all(&work);
    for (int i = 0; i < fleet->hosts->nelts; i++) {
        const mt_host *host = mt_list_item(fleet->hosts, i);
        if (host->problem && !mt_source_is_url(work.sources[i])) {
            mt_fail("%s", host->problem);
        }
    }
}

static void take_entry(void *context, const mt_redis_entry *entry)
{
    mt_fleet *fleet = context;
    mt_host *host = add_host(fleet, mt_stored_copy(fleet->pool, entry->host));
    if (!host) {
        return;
    }
    const char *problem = mt_snapshot_parse(fleet->pool, entry->snapshot, &host->snapshot);
    if (problem) {
        host->problem = apr_pstrcat(fleet->pool, host->name, " in Redis: ", problem, NULL);
    }
    conclude_host(fleet, host, entry->age_seconds, MISSED_PUSHES * entry->interval_seconds);
}

/* By name, and then the freshest first. An absent age is the oldest. */
static int compare_hosts(const void *one, const void *other)
{
    const mt_host *a = one, *b = other;
    int order = strverscmp(a->name, b->name);
    uint64_t age_a = (uint64_t)a->age_seconds, age_b = (uint64_t)b->age_seconds;
    return order ? order : (age_a > age_b) - (age_a < age_b);
}

void mt_fleet_gather(mt_fleet *fleet, const apr_array_header_t *sources, const mt_redis *redis)
{
    fleet->hosts = apr_array_make(fleet->pool, 1, sizeof(mt_host));
    read_sources(fleet, sources);
    const char *problem = redis ? mt_redis_load(fleet->pool, redis, take_entry, fleet) : NULL;
    if (problem) {
        mt_fail("%s", problem);
    }
    mt_host *hosts = (mt_host *)fleet->hosts->elts;
    qsort(hosts, (size_t)fleet->hosts->nelts, sizeof *hosts, compare_hosts);
    int kept = 0;
    for (int i = 0; i < fleet->hosts->nelts; i++) {
        if (!kept || strcmp(hosts[i].name, hosts[kept - 1].name) != 0) {
            hosts[kept++] = hosts[i];
        }
    }
    fleet->hosts->nelts = kept;
}

mt_list *mt_fleet_merge(const mt_fleet *fleet, bool any_vhost)
{
    apr_pool_t *pool = fleet->pool;
    apr_hash_t *by_key = apr_hash_make(pool);
    MT_EACH (const mt_host, host, fleet->hosts) {
        MT_EACH (const mt_route, route, host->snapshot.routes) {
            const char *vhost = any_vhost ? MT_ANY : route->vhost;
            const char *key = apr_pstrcat(pool, vhost, "\n", route->method, "\n", route->handler,
                                          "\n", route->route, NULL);
            mt_route *row = apr_hash_get(by_key, key, APR_HASH_KEY_STRING);
            if (!row) {
                row = apr_palloc(pool, sizeof *row);
                mt_route_init(row, pool, vhost, route->method, route->handler, route->route);
                apr_hash_set(by_key, key, APR_HASH_KEY_STRING, row);
            }
            mt_route_merge(row, pool, route);
        }
    }
    mt_list *rows = apr_array_make(pool, (int)apr_hash_count(by_key), sizeof(mt_route));
    for (apr_hash_index_t *at = apr_hash_first(pool, by_key); at; at = apr_hash_next(at)) {
        mt_route *row = apr_hash_this_val(at);
        mt_route_conclude(row);
        APR_ARRAY_PUSH(rows, mt_route) = *row;
    }
    return rows;
}
