#include "cli/input/fleet.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "cli/input/snapshots.h"
#include "format/filler.h"

enum {
    /* More than there are cores, because most of a fetch is waiting, above all on a dead host. */
    THREADS_FOR_URLS = 32,
    THREADS_FOR_FILES = 4,   /* beyond these, merging is the limit and more only cost memory */
    MISSED_PUSHES = 3,       /* one or two are a hiccup */
    FILE_FRESH_SECONDS = 300 /* for a snapshot that does not say how often it is renewed */
};

typedef struct {
    const char *source;
    mt_host host;
    mt_snapshot snapshot;
    apr_pool_t *pool; /* of the snapshot, from when it has been read until it is taken */
} fetch;

typedef struct {
    const mt_fleet *fleet;
    mt_list *fetches;
    atomic_int started;
    pthread_mutex_t lock; /* for what follows, the fleet's pool, and each fetch's `pool` */
    int taken;
    apr_hash_t *taken_names;
} gathering;

static bool is_wanted(const gathering *self, const char *name)
{
    return (!self->fleet->only || !fnmatch(self->fleet->only, name, 0)) &&
           !apr_hash_get(self->taken_names, name, APR_HASH_KEY_STRING);
}

static void take(gathering *self, fetch *done, int64_t fresh_seconds)
{
    const mt_fleet *fleet = self->fleet;
    mt_host *host = &done->host;
    if (host->problem) {
        host->age_seconds = MT_ABSENT;
        mt_schema_clear(&mt_snapshot_schema, &done->snapshot);
    }
    host->is_stale = host->age_seconds >=
                     (fleet->stale_after_seconds ? fleet->stale_after_seconds : fresh_seconds);
    apr_hash_set(self->taken_names, host->name, APR_HASH_KEY_STRING, host->name);
    fleet->take(fleet->context, host, &done->snapshot, done->pool);
}

/* In order, so that the result does not depend on which host answers first. Those that failed
 * come last, since Redis may have them. */
static void take_what_is_ready(gathering *self)
{
    for (; self->taken < self->fetches->nelts; self->taken++) {
        fetch *next = mt_list_item(self->fetches, self->taken);
        if (!next->pool) {
            return;
        }
        next->host.problem = apr_pstrdup(self->fleet->pool, next->host.problem);
        if (!next->host.problem) {
            take(self, next, FILE_FRESH_SECONDS);
        }
        apr_pool_destroy(next->pool);
    }
}

static void *fetch_until_done(void *argument)
{
    gathering *self = argument;
    const mt_fleet *fleet = self->fleet;
    for (int i; (i = self->started++) < self->fetches->nelts;) {
        fetch *own = mt_list_item(self->fetches, i);
        apr_pool_t *pool = NULL;
        /* APR's own allocator has a lock, and hands this pool the pages of an earlier one. */
        apr_pool_create_ex(&pool, NULL, apr_pool_abort_get(fleet->pool), NULL);
        own->host.problem =
            mt_snapshot_fetch(pool, fleet->options, own->source, fleet->all_time, &own->snapshot);
        int64_t time = own->snapshot.server.time;
        own->host.age_seconds = mt_source_is_url(own->source) ? 0
                                : time > 0 ? mt_max(apr_time_sec(apr_time_now()) - time, 0)
                                           : MT_ABSENT;
        pthread_mutex_lock(&self->lock);
        own->pool = pool;
        take_what_is_ready(self);
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static void fetch_all(gathering *self)
{
    int64_t wanted = mt_min(sysconf(_SC_NPROCESSORS_ONLN), THREADS_FOR_FILES);
    MT_EACH (const fetch, each, self->fetches) {
        wanted += mt_source_is_url(each->source);
    }
    pthread_t helpers[THREADS_FOR_URLS];
    int count = 0;
    curl_global_init(CURL_GLOBAL_DEFAULT); /* not thread-safe in every libcurl */
    while (count + 1 < mt_min(mt_min(wanted, self->fetches->nelts), THREADS_FOR_URLS) &&
           !pthread_create(&helpers[count], NULL, fetch_until_done, self)) {
        count++;
    }
    fetch_until_done(self);
    while (count) {
        pthread_join(helpers[--count], NULL);
    }
}

static int compare_fetches(const void *one, const void *other)
{
    return strverscmp(((const fetch *)one)->host.name, ((const fetch *)other)->host.name);
}

static void plan(gathering *self, const apr_array_header_t *sources)
{
    apr_pool_t *pool = self->fleet->pool;
    apr_hash_t *names = apr_hash_make(pool), *labels = apr_hash_make(pool);
    MT_EACH (const char *, source, sources) {
        const char *name = mt_host_name(pool, *source);
        const char *label = mt_stored_copy(pool, mt_source_label(pool, *source));
        if (apr_hash_get(labels, label, APR_HASH_KEY_STRING)) {
            continue;
        }
        /* A proxy can offer many servers under one name, each at a path of its own. */
        name = apr_hash_get(names, name, APR_HASH_KEY_STRING) ? label : name;
        apr_hash_set(names, name, APR_HASH_KEY_STRING, name);
        apr_hash_set(labels, label, APR_HASH_KEY_STRING, label);
        if (is_wanted(self, name)) {
            APR_ARRAY_PUSH(self->fetches, fetch) = (fetch){.source = *source, .host.name = name};
        }
    }
    qsort(self->fetches->elts, (size_t)self->fetches->nelts, sizeof(fetch), compare_fetches);
}

static void take_entry(void *context, const mt_redis_entry *entry)
{
    gathering *self = context;
    apr_pool_t *pool = self->fleet->pool;
    fetch stored = {.host = {mt_stored_copy(pool, entry->host), .age_seconds = entry->age_seconds}};
    if (!is_wanted(self, stored.host.name)) {
        return;
    }
    apr_pool_create(&stored.pool, pool);
    const char *problem = mt_snapshot_parse(stored.pool, entry->snapshot, &stored.snapshot);
    if (problem) {
        stored.host.problem = apr_pstrcat(pool, stored.host.name, " in Redis: ", problem, NULL);
    }
    take(self, &stored, MISSED_PUSHES * entry->interval_seconds);
    apr_pool_destroy(stored.pool);
}

void mt_fleet_gather(const mt_fleet *fleet, const apr_array_header_t *sources,
                     const mt_redis *redis)
{
    gathering self = {.fleet = fleet,
                      .fetches = apr_array_make(fleet->pool, sources->nelts, sizeof(fetch)),
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .taken_names = apr_hash_make(fleet->pool)};
    plan(&self, sources);
    fetch_all(&self);
    const char *problem = redis ? mt_redis_load(fleet->pool, redis, take_entry, &self) : NULL;
    if (problem) {
        mt_fail("%s", problem);
    }
    MT_EACH (fetch, each, self.fetches) {
        if (each->host.problem && !mt_source_is_url(each->source)) {
            mt_fail("%s", each->host.problem);
        }
        if (each->host.problem && is_wanted(&self, each->host.name)) {
            each->pool = fleet->pool;
            take(&self, each, FILE_FRESH_SECONDS);
        }
    }
}
