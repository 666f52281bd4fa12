#include "cli/log_summary.h"

#include <stdlib.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_ring.h>
#include <apr_strings.h>

#include "cli/log_growth.h"
#include "model/schema.h"
#include "model/route.h"

/* These bound memory to about 100 MB, whatever the logs hold. */
enum {
    PLAIN_ROWS = 8192,         /* after these, only a greedy or keeping request gets one */
    MOST_ROWS = 16384,         /* after these, none does */
    FOLLOWED_BYTES = 48 << 20, /* for children and their routes, while their lines may still come */
    CHILD_BYTES = 8192,        /* the least that a pool takes */
    BALANCE_BYTES = 96,        /* with its place in a hash */
    MOST_BACKENDS = 4096,
    LISTED_CHILDREN = 1000
};

/* Keeping less than this is no reason for a row of its own, once there are many. */
static const int64_t NOTEWORTHY_BYTES = 256 * MT_KIB;

typedef struct {
    mt_route route;
    int64_t peaks[MT_PEAK_BUCKETS];
    mt_logged_growth growth;
} row;

typedef struct {
    row *owner;
    mt_logged_balance kept;
} balance;

/* A backend's worker may have its pid from another namespace. */
typedef struct {
    int64_t pid;
    const char *backend; /* the summary's one copy of its name; NULL for a child of httpd */
} child_key;

typedef struct child {
    APR_RING_ENTRY(child) link;
    apr_pool_t *pool;
    child_key key;
    int64_t requests, first_time, last_time;
    int64_t followed_bytes;
    mt_curve size;
    apr_hash_t *balances; /* by the address of their row */
} child;

struct mt_log_summary {
    apr_pool_t *pool;
    apr_hash_t *rows, *children, *backends;
    APR_RING_HEAD(by_use, child) by_use; /* the one whose line came last is last */
    row other;
    int64_t followed_bytes;
    mt_log_totals result;
};

mt_log_summary *mt_log_summary_make(apr_pool_t *pool)
{
    mt_log_summary *summary = apr_pcalloc(pool, sizeof *summary);
    summary->pool = pool;
    summary->rows = apr_hash_make(pool);
    summary->children = apr_hash_make(pool);
    summary->backends = apr_hash_make(pool);
    APR_RING_INIT(&summary->by_use, child, link);
    mt_route_init(&summary->other.route, pool, MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER);
    summary->result.first_time = INT64_MAX;
    summary->result.leaks = apr_array_make(pool, 1, sizeof(mt_logged_leak));
    summary->result.children = apr_array_make(pool, 2 * LISTED_CHILDREN, sizeof(mt_logged_child));
    return summary;
}

static row *row_of(mt_log_summary *summary, const mt_record *record)
{
    const mt_route_key *key = &record->key;
    char joined[sizeof *key];
    char *method = stpcpy(joined, key->vhost) + 1, *handler = stpcpy(method, key->method) + 1;
    char *name = stpcpy(handler, key->handler) + 1, *end = stpcpy(name, key->route) + 1;
    row *found = apr_hash_get(summary->rows, joined, end - joined);
    if (found) {
        return found;
    }
    bool matters = record->greedy || record->kept_bytes >= NOTEWORTHY_BYTES;
    if (apr_hash_count(summary->rows) >= (matters ? MOST_ROWS : PLAIN_ROWS) ||
        !strcmp(name, MT_ROUTE_OTHER)) {
        return &summary->other;
    }
    char *kept = apr_pmemdup(summary->pool, joined, (size_t)(end - joined));
    found = apr_pcalloc(summary->pool, sizeof *found);
    mt_route_init(&found->route, summary->pool, kept, kept + (method - joined),
                  kept + (handler - joined), kept + (name - joined));
    apr_hash_set(summary->rows, kept, end - joined, found);
    return found;
}

static void count_in_row(row *into, const mt_record *record)
{
    mt_route *route = &into->route;
    bool is_reported = false;
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        route->sum[measure] = mt_add(route->sum[measure], record->values[measure]);
        route->max[measure] = mt_max(route->max[measure], record->values[measure]);
        is_reported |= mt_is_reported(measure) && record->values[measure] != MT_ABSENT;
    }
    route->requests++;
    route->overlapped += record->overlapped;
    route->external_requests += record->external;
    route->spikes += record->spike;
    route->exhausted += record->exhausted;
    route->greedy += record->greedy;
    route->app_reports += is_reported;
    route->app_object_reports =
        mt_add(route->app_object_reports, record->values[MT_APP_OBJECTS] != MT_ABSENT);
    if (record->values[MT_PEAK_BYTES] != MT_ABSENT) {
        into->peaks[mt_peak_bucket(record->values[MT_PEAK_BYTES])]++;
    }
    if (record->kept_bytes != MT_ABSENT) {
        route->kept_bytes = mt_max(route->kept_bytes, 0);
    }
}

static mt_logged_child conclude_child(apr_pool_t *pool, const child *self)
{
    const mt_curve *size = &self->size;
    const mt_growth_answer answer = mt_curve_answer(size);
    bool grows = answer.verdict == MT_GROWTH_STEADY;
    mt_logged_child done = {.pid = self->key.pid,
                            .backend = self->key.backend,
                            .verdict = grows ? MT_GROWING : MT_OK,
                            .judged = answer.verdict != MT_GROWTH_TOO_EARLY,
                            .first_time = apr_time_sec(self->first_time),
                            .last_time = apr_time_sec(self->last_time),
                            .requests = self->requests,
                            .anon_first_bytes = size->length ? size->first : MT_ABSENT,
                            .anon_last_bytes = size->length ? size->last : MT_ABSENT,
                            .anon_max_bytes = size->length ? size->most : MT_ABSENT,
                            .growth_bytes = size->length ? size->last - size->first : MT_ABSENT,
                            .growth_bytes_per_request =
                                grows ? answer.bytes_per_request : MT_ABSENT,
                            .top_route_kept_bytes = MT_ABSENT};
    for (apr_hash_index_t *at = apr_hash_first(NULL, self->balances); at; at = apr_hash_next(at)) {
        const balance *part = apr_hash_this_val(at);
        mt_route *route = &part->owner->route;
        int64_t kept = part->kept.curve ? part->kept.curve->last : MT_ABSENT;
        /* A log does not say when a child exits, so a sum would count memory that is long gone. */
        route->kept_child_max_bytes = mt_max(route->kept_child_max_bytes, kept);
        route->kept_bytes = mt_max(route->kept_bytes, kept);
        /* Spikes can hide a leak in a child's size, but not in what a route keeps. */
        if (mt_logged_growth_add(&part->owner->growth, pool, &part->kept)) {
            done.verdict = MT_GROWING;
            done.judged = true;
        }
        if (kept > mt_max(done.top_route_kept_bytes, 0)) {
            done.top_route = route;
            done.top_route_kept_bytes = kept;
        }
    }
    return done;
}

static void keep_children_that_grew_most(mt_list *children)
{
    mt_list_sort_down(children, offsetof(mt_logged_child, growth_bytes));
    children->nelts = (int)mt_min(children->nelts, LISTED_CHILDREN);
}

static void retire(mt_log_summary *summary, child *self)
{
    if (summary->result.children->nelts == 2 * LISTED_CHILDREN) {
        keep_children_that_grew_most(summary->result.children);
    }
    APR_ARRAY_PUSH(summary->result.children, mt_logged_child) = conclude_child(summary->pool, self);
    summary->result.child_count++;
    summary->followed_bytes -= self->followed_bytes;
    APR_RING_REMOVE(self, link);
    apr_hash_set(summary->children, &self->key, sizeof self->key, NULL);
    apr_pool_destroy(self->pool);
}

static void charge(mt_log_summary *summary, child *self, size_t bytes)
{
    self->followed_bytes += (int64_t)bytes;
    summary->followed_bytes += (int64_t)bytes;
}

static const char *backend_of(mt_log_summary *summary, const mt_record *record)
{
    if (!*record->backend) {
        return NULL;
    }
    const char *name = apr_hash_get(summary->backends, record->backend, APR_HASH_KEY_STRING);
    if (!name && apr_hash_count(summary->backends) < MOST_BACKENDS) {
        name = apr_pstrdup(summary->pool, record->backend);
        apr_hash_set(summary->backends, name, APR_HASH_KEY_STRING, name);
    }
    return name ? name : MT_ROUTE_OTHER;
}

static child *child_of(mt_log_summary *summary, const mt_record *record)
{
    const child_key key = {record->pid, backend_of(summary, record)};
    child *self = apr_hash_get(summary->children, &key, sizeof key);
    if (self) {
        APR_RING_REMOVE(self, link);
    }
    else {
        apr_pool_t *pool = NULL;
        apr_pool_create(&pool, summary->pool);
        self = apr_palloc(pool, sizeof *self);
        *self = (child){.pool = pool, .key = key, .first_time = record->time};
        self->balances = apr_hash_make(pool);
        apr_hash_set(summary->children, &self->key, sizeof self->key, self);
        charge(summary, self, CHILD_BYTES);
    }
    APR_RING_INSERT_TAIL(&summary->by_use, self, child, link);
    return self;
}

static void count_in_balance(mt_log_summary *summary, child *self, row *owner,
                             const mt_record *record)
{
    balance *part = apr_hash_get(self->balances, &owner, sizeof(void *));
    if (!part) {
        part = apr_pcalloc(self->pool, sizeof *part);
        part->owner = owner;
        apr_hash_set(self->balances, &part->owner, sizeof(void *), part);
        charge(summary, self, BALANCE_BYTES);
    }
    charge(summary, self, mt_logged_balance_add(&part->kept, self->pool, record));
}

void mt_log_summary_add(mt_log_summary *summary, const mt_record *record)
{
    while (summary->followed_bytes > FOLLOWED_BYTES) {
        retire(summary, APR_RING_FIRST(&summary->by_use));
    }
    row *owner = row_of(summary, record);
    count_in_row(owner, record);

    child *self = child_of(summary, record);
    owner->route.backend = self->key.backend ? self->key.backend : owner->route.backend;
    self->requests++;
    self->first_time = mt_min(self->first_time, record->time);
    self->last_time = mt_max(self->last_time, record->time);
    mt_curve_add(&self->size, record->time, 1, record->size.anon_bytes);
    if (record->kept_bytes >= 0) {
        count_in_balance(summary, self, owner, record);
    }

    summary->result.requests++;
    summary->result.first_time = mt_min(summary->result.first_time, apr_time_sec(record->time));
    summary->result.last_time = mt_max(summary->result.last_time, apr_time_sec(record->time));
}

static void conclude_row(mt_log_summary *summary, row *self)
{
    for (int bucket = 0; bucket < MT_PEAK_BUCKETS; bucket++) {
        if (self->peaks[bucket]) {
            mt_route_add_peaks(&self->route, summary->pool, mt_peak_bucket_limit(bucket),
                               self->peaks[bucket]);
        }
    }
    mt_logged_growth_conclude(&self->growth, &self->route);
    mt_route_conclude(&self->route);
    if (self->route.verdict == MT_GROWING) {
        APR_ARRAY_PUSH(summary->result.leaks, mt_logged_leak) =
            (mt_logged_leak){&self->route, apr_time_sec(self->growth.since)};
    }
    *(mt_route *)mt_list_add(summary->pool, &summary->result.routes, &mt_route_schema) =
        self->route;
}

static int compare_births(const void *one, const void *other)
{
    const child *a = *(child *const *)one, *b = *(child *const *)other;
    int order = (a->first_time > b->first_time) - (a->first_time < b->first_time);
    return order ? order : (a->key.pid > b->key.pid) - (a->key.pid < b->key.pid);
}

/* The rule lets later children overturn what earlier ones showed, as after a fix. */
static void retire_oldest_first(mt_log_summary *summary)
{
    mt_list *left = apr_array_make(summary->pool, 1, sizeof(child *));
    for (apr_hash_index_t *at = apr_hash_first(NULL, summary->children); at;
         at = apr_hash_next(at)) {
        APR_ARRAY_PUSH(left, child *) = apr_hash_this_val(at);
    }
    qsort(left->elts, (size_t)left->nelts, sizeof(child *), compare_births);
    MT_EACH (child *, each, left) {
        retire(summary, *each);
    }
}

mt_log_totals mt_log_summary_finish(mt_log_summary *summary)
{
    retire_oldest_first(summary);
    keep_children_that_grew_most(summary->result.children);
    for (apr_hash_index_t *at = apr_hash_first(NULL, summary->rows); at; at = apr_hash_next(at)) {
        conclude_row(summary, apr_hash_this_val(at));
    }
    if (summary->other.route.requests) {
        conclude_row(summary, &summary->other);
    }
    mt_list_sort_down(summary->result.leaks, offsetof(mt_logged_leak, since));
    return summary->result;
}
