#include "store/children.h"

#include <string.h>

#include <apr_strings.h>

#include "model/schema.h"
#include "model/workers.h"

#define NUMBER(word) mt_shared_number(MT_LOAD(word))

/* Pages that are still untouched this long after their allocation may stay so. */
static const apr_interval_time_t TOUCHING_TIME = APR_USEC_PER_SEC / 2;

/* Expected growth under 1/8 of the size is within measurement error, and is not shown. */
enum { EXPECTED_PARTS = 8 };

size_t mt_child_slot_size(int running_count)
{
    return sizeof(mt_child_slot) + (size_t)running_count * sizeof(mt_running_slot);
}

mt_child_slot *mt_child_at(const mt_children *children, int index)
{
    return (mt_child_slot *)(children->slots +
                             (size_t)index * mt_child_slot_size(children->running_count));
}

mt_child_slot *mt_child_find(const mt_children *children, int64_t pid)
{
    for (int i = 0; i < children->count; i++) {
        if (MT_LOAD(mt_child_at(children, i)->pid) == pid) {
            return mt_child_at(children, i);
        }
    }
    return NULL;
}

mt_child_slot *mt_child_claim(const mt_children *children, int64_t pid)
{
    for (int i = 0; i < children->count; i++) {
        int64_t unowned = 0;
        if (atomic_compare_exchange_strong(&mt_child_at(children, i)->pid, &unowned, pid)) {
            return mt_child_at(children, i);
        }
    }
    MT_ADD(children->deaths->unslotted, 1);
    return NULL;
}

void mt_child_release(const mt_children *children, mt_child_slot *slot)
{
    atomic_store(&slot->since, 0);
    size_t first = offsetof(mt_child_slot, generation);
    memset((char *)slot + first, 0, mt_child_slot_size(children->running_count) - first);
    atomic_store(&slot->pid, 0);
}

MT_WARM void mt_child_set_size(mt_child_slot *slot, mt_process_size size)
{
    if (size.anon_bytes != MT_ABSENT) {
        MT_STORE(slot->rss_bytes, size.rss_bytes);
        MT_STORE(slot->anon_bytes, size.anon_bytes);
        MT_STORE(slot->vsize_bytes, size.vsize_bytes);
        mt_raise(&slot->anon_max_bytes, size.anon_bytes);
    }
}

int64_t mt_child_serving_pid(const mt_child_slot *slot)
{
    int64_t forked = MT_LOAD(slot->forked_pid);
    return forked ? forked : MT_LOAD(slot->pid);
}

bool mt_child_refresh(mt_child_slot *slot, int64_t pid)
{
    int64_t owner = MT_LOAD(slot->pid);
    mt_process_size size =
        pid > 0 && pid <= INT_MAX ? mt_process_size_of((pid_t)pid) : (mt_process_size){0};
    bool is_read = size.anon_bytes > 0 && MT_LOAD(slot->pid) == owner;
    if (is_read) {
        mt_child_set_size(slot, size);
    }
    return is_read;
}

static int64_t expected_by(const mt_running_slot *running)
{
    return MT_LOAD(running->start) > 0 && MT_LOAD(running->bytes) > 0
               ? mt_max(NUMBER(running->expected_bytes), 0)
               : 0;
}

void mt_running_grow(mt_running_slot *running, int64_t bytes, int64_t anon_bytes, apr_time_t now)
{
    int64_t untouched_bytes = bytes - mt_max(NUMBER(running->bytes), 0);
    int64_t expected = anon_bytes > 0 ? mt_shared_number(anon_bytes) + untouched_bytes : 0;
    MT_STORE(running->grown_time, now);
    MT_STORE(running->expected_bytes, mt_max(expected, expected_by(running)));
    MT_STORE(running->bytes, bytes);
}

void mt_child_follow_growth(const mt_children *children, mt_child_slot *slot, int64_t pid,
                            apr_time_t now)
{
    bool is_read = false;
    int64_t before = MT_LOAD(slot->anon_bytes);
    for (int i = 0; i < children->running_count; i++) {
        mt_running_slot *running = &slot->running[i];
        int64_t expected = expected_by(running);
        if (!expected) {
            continue;
        }
        if (!is_read && !(is_read = mt_child_refresh(slot, pid))) {
            return;
        }
        int64_t bytes = MT_LOAD(slot->anon_bytes);
        if (bytes >= expected ||
            (bytes <= before && MT_LOAD(running->grown_time) < now - TOUCHING_TIME)) {
            atomic_compare_exchange_strong(&running->expected_bytes, &expected, 0);
        }
    }
}

int64_t mt_balance_bytes(const mt_route_balance *balance, mt_kept_kind kind)
{
    return mt_max(NUMBER(balance->bytes[kind]), 0);
}

int64_t mt_balance_total_bytes(const mt_route_balance *balance)
{
    return mt_balance_bytes(balance, MT_KEPT_HEAP) + mt_balance_bytes(balance, MT_KEPT_POOL) +
           mt_balance_bytes(balance, MT_KEPT_MAPPED);
}

/* A size of 0 was never written. */
static int64_t size_in(const mt_word *word)
{
    return NUMBER(*word) > 0 ? NUMBER(*word) : MT_ABSENT;
}

/* Lists the running requests. Returns the bytes that they hold in APR's blocks. */
static int64_t read_running(const mt_children *children, const mt_child_slot *slot, apr_time_t now,
                            mt_child *child, apr_pool_t *pool)
{
    int64_t pool_bytes = 0;
    for (int i = 0; i < children->running_count; i++) {
        const mt_running_slot *from = &slot->running[i];
        int64_t start = atomic_load(&from->start);
        if (start <= 0) {
            continue;
        }
        mt_running running = {MT_SHARED_TEXT(pool, from->method), MT_SHARED_TEXT(pool, from->url),
                              (double)mt_max(now - start, 0) / APR_USEC_PER_SEC,
                              NUMBER(from->bytes)};
        atomic_thread_fence(memory_order_acquire);
        if (MT_LOAD(from->start) == start) {
            *(mt_running *)mt_list_add(pool, &child->running, &mt_running_schema) = running;
            pool_bytes += mt_max(NUMBER(from->pool_bytes), 0);
            int64_t expected = expected_by(from);
            if (expected - expected / EXPECTED_PARTS > mt_max(child->anon_bytes, 0)) {
                child->expected_bytes = mt_max(child->expected_bytes, expected);
            }
        }
    }
    mt_list_sort_down(child->running, offsetof(mt_running, bytes));
    return pool_bytes;
}

static void read_owners(const mt_child_slot *slot, int64_t running_pool_bytes, mt_child *child)
{
    int64_t owned_blocks = running_pool_bytes;
    child->kept_bytes = child->running_bytes = child->background_bytes = 0;
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        child->background_bytes += mt_max(NUMBER(slot->background[kind]), 0);
        for (int i = 0; i < MT_ROUTE_BALANCES; i++) {
            child->kept_bytes += mt_balance_bytes(&slot->balances[i], kind);
            owned_blocks += kind == MT_KEPT_POOL ? mt_balance_bytes(&slot->balances[i], kind) : 0;
        }
    }
    MT_EACH (const mt_running, running, child->running) {
        child->running_bytes += mt_max(running->bytes, 0);
    }
    child->pool_cache_bytes = mt_max(mt_max(NUMBER(slot->pool_block_bytes), 0) - owned_blocks, 0);
    child->perl_clones = size_in(&slot->perl_clones);
    child->perl_clone_bytes = size_in(&slot->perl_clone_bytes);
    child->php_cache_bytes = child->running ? MT_ABSENT : size_in(&slot->php_cache_bytes);
    child->ledger_interval_bytes = size_in(&slot->ledger_interval_bytes);
}

/* PSS is costly and seldom read, so it is extrapolated: the last PSS plus the change in anonymous
 * memory since, which is private to the child. */
static int64_t present_pss(const mt_child_slot *slot, const mt_child *child)
{
    int64_t pss = size_in(&slot->pss_bytes), anon_then = size_in(&slot->pss_anon_bytes);
    if (pss == MT_ABSENT || anon_then == MT_ABSENT || child->anon_bytes == MT_ABSENT) {
        return MT_ABSENT;
    }
    return mt_min(mt_max(pss + child->anon_bytes - anon_then, 0), child->rss_bytes);
}

void mt_child_read_sizes(const mt_child_slot *slot, mt_child *child)
{
    child->birth_bytes = size_in(&slot->birth_bytes);
    child->rss_bytes = size_in(&slot->rss_bytes);
    child->anon_bytes = size_in(&slot->anon_bytes);
    child->anon_max_bytes = size_in(&slot->anon_max_bytes);
    child->vsize_bytes = size_in(&slot->vsize_bytes);
    child->pss_bytes = present_pss(slot, child);
}

void mt_child_read(const mt_children *children, const mt_child_slot *slot, apr_time_t now,
                   mt_child *child, apr_pool_t *pool)
{
    child->pid = NUMBER(slot->pid);
    child->generation = NUMBER(slot->generation);
    child->since = NUMBER(slot->since);
    child->requests = NUMBER(slot->requests);
    child->connections = NUMBER(slot->connections);
    child->open_connections = NUMBER(slot->open_connections);
    child->open_connections_max = NUMBER(slot->open_connections_max);
    mt_child_read_sizes(slot, child);
    child->anon_history = mt_series_read(&slot->anon_series, pool);
    int64_t running_pool_bytes = read_running(children, slot, now, child, pool);
    if (MT_LOAD(slot->has_ledger)) {
        read_owners(slot, running_pool_bytes, child);
    }
    if (child->anon_bytes != MT_ABSENT) {
        const int64_t parts[] = {child->birth_bytes, child->kept_bytes, child->running_bytes,
                                 child->background_bytes, child->pool_cache_bytes};
        child->unseen_bytes = child->anon_bytes;
        for (size_t i = 0; i < MT_COUNT_OF(parts); i++) {
            child->unseen_bytes -= mt_max(parts[i], 0);
        }
    }
}

void mt_deaths_add(mt_deaths *deaths, const mt_child *child, const char *backend, apr_time_t now)
{
    mt_death_place *place = &deaths->latest[(uint64_t)MT_ADD(deaths->count, 1) % MT_DEATHS];
    struct mt_stored_death death = {.time = now,
                                    .pid = child->pid,
                                    .generation = child->generation,
                                    .requests = child->requests,
                                    .anon_bytes = mt_worker_likely_bytes(child),
                                    .kept_bytes = child->kept_bytes,
                                    .is_estimated = child->expected_bytes > 0,
                                    .running_requests =
                                        backend ? MT_ABSENT : mt_length(child->running),
                                    .running_bytes = MT_ABSENT};
    MT_EACH (const mt_running, running, child->running) {
        death.running_bytes = mt_add(death.running_bytes, running->bytes);
    }
    apr_cpystrn(death.backend, backend ? backend : "", sizeof death.backend);
    for (int i = 0; i < mt_length(child->running) && i < MT_RUNNING_PER_DEATH; i++) {
        const mt_running *running = mt_list_item(child->running, i);
        death.running[i].micros = (int64_t)(running->seconds * APR_USEC_PER_SEC);
        death.running[i].bytes = running->bytes;
        apr_cpystrn(death.running[i].method, running->method, MT_METHOD_SIZE);
        apr_cpystrn(death.running[i].url, running->url, MT_URL_SIZE);
    }
    if (mt_write_begin(&place->version, MT_LOAD(place->version), now)) {
        place->death = death;
        mt_write_end(&place->version);
    }
}

mt_list *mt_deaths_read(const mt_deaths *deaths, apr_time_t oldest, apr_pool_t *pool)
{
    mt_list *list = NULL;
    uint64_t count = (uint64_t)MT_LOAD(deaths->count);
    for (uint64_t age = 1; age <= MT_DEATHS; age++) {
        const mt_death_place *place = &deaths->latest[(count - age) % MT_DEATHS];
        struct mt_stored_death copy;
        if (!mt_read_whole(&place->version, &copy, &place->death, sizeof copy) ||
            copy.time < oldest) {
            continue;
        }
        mt_death *death = mt_list_add(pool, &list, &mt_death_schema);
        *death = (mt_death){.time = apr_time_sec(copy.time),
                            .pid = copy.pid,
                            .generation = copy.generation,
                            .requests = copy.requests,
                            .anon_bytes = mt_shared_number(copy.anon_bytes),
                            .estimated = copy.is_estimated != 0,
                            .kept_bytes = mt_shared_number(copy.kept_bytes),
                            .running_requests = mt_shared_number(copy.running_requests),
                            .running_bytes = mt_shared_number(copy.running_bytes),
                            .backend = *copy.backend ? MT_SHARED_TEXT(pool, copy.backend) : NULL};
        for (int i = 0; i < MT_RUNNING_PER_DEATH && *copy.running[i].url; i++) {
            *(mt_running *)mt_list_add(pool, &death->running, &mt_running_schema) =
                (mt_running){MT_SHARED_TEXT(pool, copy.running[i].method),
                             MT_SHARED_TEXT(pool, copy.running[i].url),
                             (double)mt_shared_number(copy.running[i].micros) / APR_USEC_PER_SEC,
                             mt_shared_number(copy.running[i].bytes)};
        }
    }
    return list;
}
