/* Each child's slot, and what is remembered of those that died. A child claims and writes its own
 * slot; the parent samples its size and frees it. */
#ifndef MEMTRACK_STORE_CHILDREN_H
#define MEMTRACK_STORE_CHILDREN_H

#include "store/series.h"

/* A request that is being served. Only that request writes it. */
typedef struct {
    _Alignas(64) mt_word start; /* in microseconds; 0 if there is none */
    mt_word bytes;
    mt_word pool_bytes; /* the part of `bytes` that is in APR's blocks */
    /* The worker's expected size, and when the request last grew. Valid only while `bytes` is above
     * 0. See mt_running_grow. */
    mt_word expected_bytes, grown_time;
    char method[MT_METHOD_SIZE];
    char url[MT_URL_SIZE];
} mt_running_slot;

typedef struct {
    _Alignas(64) mt_word pid; /* 0 if the slot is free */
    mt_word since;            /* 0 until the slot is filled in */
    mt_word generation;
    mt_word is_exiting; /* in an orderly way, so its end is no death */
    mt_word has_ledger;
    mt_word requests, connections, open_connections, open_connections_max;
    mt_word birth_bytes, rss_bytes, anon_bytes, anon_max_bytes, vsize_bytes;
    mt_word forked_pid; /* a forked process that serves for it, as in mpm-itk; or 0 */
    mt_word pss_bytes, pss_anon_bytes; /* the last PSS, and the anonymous size at that time */
    mt_word ledger_interval_bytes, pool_block_bytes;
    mt_word perl_clones, perl_clone_bytes, php_cache_bytes;
    mt_word background[MT_KEPT_KINDS];
    mt_route_balance balances[MT_ROUTE_BALANCES];
    mt_series anon_series;
    mt_running_slot running[];
} mt_child_slot;

enum { MT_DEATHS = 16, MT_RUNNING_PER_DEATH = 8 };

typedef struct {
    mt_version version;
    struct mt_stored_death {
        int64_t time, pid, generation, requests, anon_bytes, kept_bytes;
        int64_t is_estimated, running_requests, running_bytes;
        char backend[MT_BACKEND_SIZE];
        struct {
            int64_t micros, bytes;
            char method[MT_METHOD_SIZE];
            char url[MT_URL_SIZE]; /* empty after the last */
        } running[MT_RUNNING_PER_DEATH];
    } death;
} mt_death_place;

typedef struct {
    mt_word count;
    mt_word unslotted; /* children that found no free slot */
    mt_death_place latest[MT_DEATHS];
} mt_deaths;

/* Where the slots are. It is private to each process, so it may hold pointers. */
typedef struct {
    char *slots;
    int count;
    int running_count; /* in each slot */
    mt_deaths *deaths;
} mt_children;

/* More requests than this in one child are counted but not listed. */
enum { MT_MOST_RUNNING_SLOTS = 256 };

size_t mt_child_slot_size(int running_count);
mt_child_slot *mt_child_at(const mt_children *children, int index);

/* NULL if no slot has that pid. */
mt_child_slot *mt_child_find(const mt_children *children, int64_t pid);

/* A zeroed slot with the pid set, or NULL if all are taken. */
mt_child_slot *mt_child_claim(const mt_children *children, int64_t pid);

/* Frees the slot. Its routes no longer count what the child kept. */
void mt_child_release(const mt_children *children, mt_child_slot *slot);

/* Does nothing with an absent size. */
void mt_child_set_size(mt_child_slot *slot, mt_process_size size);

/* The process whose size the slot shows. */
int64_t mt_child_serving_pid(const mt_child_slot *slot);

/* Sets the slot's size from the kernel's figures for that process. False if there are none. */
bool mt_child_refresh(mt_child_slot *slot, int64_t pid);

/* The request now has `bytes`, and its worker `anon_bytes`. The new pages are not touched yet, so
 * the worker is expected to grow by as much. */
void mt_running_grow(mt_running_slot *running, int64_t bytes, int64_t anon_bytes, apr_time_t now);

/* If growth is expected, reads the size again. The expectation ends once the size has reached it,
 * or has stopped rising. */
void mt_child_follow_growth(const mt_children *children, mt_child_slot *slot, int64_t pid,
                            apr_time_t now);

int64_t mt_balance_bytes(const mt_route_balance *balance, mt_kept_kind kind);
int64_t mt_balance_total_bytes(const mt_route_balance *balance);

/* Sets only the sizes of `child`. One that was never read is absent. */
void mt_child_read_sizes(const mt_child_slot *slot, mt_child *child);

/* Fills a cleared mt_child. */
void mt_child_read(const mt_children *children, const mt_child_slot *slot, apr_time_t now,
                   mt_child *child, apr_pool_t *pool);

/* `backend` is NULL for a child of httpd, whose running requests are all known. */
void mt_deaths_add(mt_deaths *deaths, const mt_child *child, const char *backend, apr_time_t now);

/* A list of mt_death, newest first, without those from before `oldest`. */
mt_list *mt_deaths_read(const mt_deaths *deaths, apr_time_t oldest, apr_pool_t *pool);

#endif
