#include "cli/log_summary.h"

#include <math.h>
#include <string.h>

#include <apr_hash.h>
#include <apr_ring.h>
#include <apr_strings.h>

#include "cli/floors.h"
#include "model/schema.h"
#include "model/route.h"

/* These bound memory to about 100 MB, whatever the logs hold. */
enum {
    PLAIN_ROWS = 8192,    /* after these, only a request that matters starts a row */
    MOST_ROWS = 16384,    /* after these, none does */
    MOST_SERIES = 32768,  /* of children and their routes, while their lines may still come */
    SERIES_PER_CHILD = 8, /* a child's pool takes as much room as this many */
    LISTED_CHILDREN = 1000
};

typedef struct {
    mt_route route;
    int64_t peaks[MT_PEAK_BUCKETS];
} row;

/* What one route keeps in one child. */
typedef struct {
    row *owner;
    mt_floors kept;
} share;

typedef struct child {
    APR_RING_ENTRY(child) link;
    apr_pool_t *pool;
    int64_t pid, requests, first_time, last_time;
    mt_floors size;
    apr_hash_t *shares; /* by the address of their row */
} child;

struct mt_log_summary {
    apr_pool_t *pool;
    apr_hash_t *rows, *children;
    APR_RING_HEAD(by_use, child) by_use; /* the one whose line came last is last */
    row other;
    int series;
    mt_log_totals result;
};

mt_log_summary *mt_log_summary_make(apr_pool_t *pool)
{
    mt_log_summary *summary = apr_pcalloc(pool, sizeof *summary);
    summary->pool = pool;
    summary->rows = apr_hash_make(pool);
    summary->children = apr_hash_make(pool);
    APR_RING_INIT(&summary->by_use, child, link);
    mt_route_init(&summary->other.route, pool, MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER);
    summary->result.first_time = INT64_MAX;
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
    bool matters = record->greedy || record->kept_bytes >= MT_FLOORS_LEAST_RISE;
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
    route->greedy += record->greedy;
    route->app_reports += is_reported;
    if (record->values[MT_PEAK_BYTES] != MT_ABSENT) {
        into->peaks[mt_peak_bucket(record->values[MT_PEAK_BYTES])]++;
    }
    if (record->kept_bytes != MT_ABSENT) {
        route->kept_bytes = mt_max(route->kept_bytes, 0);
    }
}

/* A log does not say when a child exits, so a sum over children would count memory that is long
 * gone. A route's figures are those of its worst child instead. Returns whether it grows here. */
static bool conclude_share(const share *part)
{
    mt_route *route = &part->owner->route;
    const mt_floors *kept = &part->kept;
    route->kept_bytes = route->kept_child_max_bytes = mt_max(route->kept_bytes, kept->last);
    int64_t growth = mt_floors_growth(kept);
    if (growth > route->growth_bytes_per_request) {
        double micros = (double)(kept->stretches[kept->length - 1].to - kept->stretches[0].from);
        double per_hour = (double)growth * (double)kept->requests * 3600e6 / micros;
        route->verdict = MT_GROWING;
        route->growth_bytes_per_request = growth;
        route->growth_bytes_per_hour = per_hour < 1e18 ? llround(per_hour) : MT_ABSENT;
    }
    return growth != MT_ABSENT;
}

static mt_logged_child conclude_child(const child *self)
{
    const mt_floors *size = &self->size;
    int64_t growth = mt_floors_growth(size);
    mt_logged_child done = {.pid = self->pid,
                            .verdict = growth == MT_ABSENT ? MT_OK : MT_GROWING,
                            .first_time = apr_time_sec(self->first_time),
                            .last_time = apr_time_sec(self->last_time),
                            .requests = self->requests,
                            .anon_first_bytes = size->length ? size->first : MT_ABSENT,
                            .anon_last_bytes = size->length ? size->last : MT_ABSENT,
                            .anon_max_bytes = size->length ? size->most : MT_ABSENT,
                            .growth_bytes = size->length ? size->last - size->first : MT_ABSENT,
                            .growth_bytes_per_request = growth,
                            .top_route_kept_bytes = MT_ABSENT};
    for (apr_hash_index_t *at = apr_hash_first(NULL, self->shares); at; at = apr_hash_next(at)) {
        const share *part = apr_hash_this_val(at);
        /* Spikes can hide a leak in a child's size, but not in what a route keeps. */
        if (conclude_share(part)) {
            done.verdict = MT_GROWING;
        }
        if (part->kept.last > mt_max(done.top_route_kept_bytes, 0)) {
            done.top_route = &part->owner->route;
            done.top_route_kept_bytes = part->kept.last;
        }
    }
    return done;
}

static void keep_children_that_grew_most(mt_list *children)
{
    mt_list_sort_down(children, offsetof(mt_logged_child, growth_bytes));
    children->nelts = (int)mt_min(children->nelts, LISTED_CHILDREN);
}

static void retire_least_recent_child(mt_log_summary *summary)
{
    child *self = APR_RING_FIRST(&summary->by_use);
    if (summary->result.children->nelts == 2 * LISTED_CHILDREN) {
        keep_children_that_grew_most(summary->result.children);
    }
    APR_ARRAY_PUSH(summary->result.children, mt_logged_child) = conclude_child(self);
    summary->result.child_count++;
    summary->series -= SERIES_PER_CHILD + (int)apr_hash_count(self->shares);
    APR_RING_REMOVE(self, link);
    apr_hash_set(summary->children, &self->pid, sizeof self->pid, NULL);
    apr_pool_destroy(self->pool);
}

static child *child_of(mt_log_summary *summary, const mt_record *record)
{
    child *self = apr_hash_get(summary->children, &record->pid, sizeof record->pid);
    if (self) {
        APR_RING_REMOVE(self, link);
    }
    else {
        apr_pool_t *pool = NULL;
        apr_pool_create(&pool, summary->pool);
        self = apr_palloc(pool, sizeof *self);
        *self = (child){.pool = pool, .pid = record->pid, .first_time = record->time};
        self->shares = apr_hash_make(pool);
        apr_hash_set(summary->children, &self->pid, sizeof self->pid, self);
        summary->series += SERIES_PER_CHILD;
    }
    APR_RING_INSERT_TAIL(&summary->by_use, self, child, link);
    return self;
}

static void count_in_share(mt_log_summary *summary, child *self, row *owner,
                           const mt_record *record)
{
    share *part = apr_hash_get(self->shares, &owner, sizeof(void *));
    if (!part && record->kept_bytes > 0) {
        part = apr_pcalloc(self->pool, sizeof *part);
        part->owner = owner;
        apr_hash_set(self->shares, &part->owner, sizeof(void *), part);
        summary->series++;
    }
    if (part) {
        mt_floors_add(&part->kept, record->time, 1, record->kept_bytes);
    }
}

void mt_log_summary_add(mt_log_summary *summary, const mt_record *record)
{
    while (summary->series > MOST_SERIES) {
        retire_least_recent_child(summary);
    }
    row *owner = row_of(summary, record);
    count_in_row(owner, record);

    child *self = child_of(summary, record);
    self->requests++;
    self->first_time = mt_min(self->first_time, record->time);
    self->last_time = mt_max(self->last_time, record->time);
    mt_floors_add(&self->size, record->time, 1, record->size.anon_bytes);
    count_in_share(summary, self, owner, record);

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
    mt_route_conclude(&self->route);
    *(mt_route *)mt_list_add(summary->pool, &summary->result.routes, &mt_route_schema) =
        self->route;
}

mt_log_totals mt_log_summary_finish(mt_log_summary *summary)
{
    while (apr_hash_count(summary->children)) {
        retire_least_recent_child(summary);
    }
    keep_children_that_grew_most(summary->result.children);
    for (apr_hash_index_t *at = apr_hash_first(NULL, summary->rows); at; at = apr_hash_next(at)) {
        conclude_row(summary, apr_hash_this_val(at));
    }
    if (summary->other.route.requests) {
        conclude_row(summary, &summary->other);
    }
    return summary->result;
}
