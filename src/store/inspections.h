/* Inspections and the holders that they have found, in the shared segment. So they outlive their
 * worker and the collector. That is the only writer, except where it says otherwise. */
#ifndef MEMTRACK_STORE_INSPECTIONS_H
#define MEMTRACK_STORE_INSPECTIONS_H

#include "base/inspection.h"
#include "store/backends.h"
#include "store/stack_store.h"

/* Workers are inspected by pools: a backend's, which has the backend's place, and httpd's own. */
enum { MT_HTTPD_POOL = MT_BACKENDS, MT_POOLS, MT_HOLDERS = 256 };

typedef struct {
    int64_t pid, time; /* the latter in seconds; 0 before the first */
    mt_heap_note heap;
} mt_stored_inspection;

typedef struct {
    mt_word is_inspectable; /* any process may set it */
    mt_word count;          /* of those that have succeeded */
    mt_version version;
    mt_stored_inspection latest;
    struct {
        mt_word outcome, error, anon_bytes;
    } last_try;

    /* Only one of its workers is inspected over time, since it takes several to see growth. */
    struct {
        int64_t pid;
        apr_time_t rested_at; /* before this, no other takes its place */
    } subject;

    /* The latest worker to announce a copy for its profile; 0 once it has done. */
    mt_word checking_pid;

    /* For one on demand. Any process may write these. */
    mt_word demanded_at, offered_at;
} mt_inspected_pool;

typedef struct {
    int64_t pool, pid;
    int64_t inspection;                     /* the pool's count when it was last found */
    mt_holder_note note;                    /* its routes are mt_row_number */
    mt_stored_id lines[MT_MAKING_LINE + 1]; /* by mt_line_role */
    int64_t is_logged;
} mt_stored_holder;

typedef struct {
    mt_version versions[MT_HOLDERS]; /* 0 for a free place */
    mt_stored_holder holders[MT_HOLDERS];
    mt_inspected_pool pools[MT_POOLS];
} mt_inspections;

/* The server's one turn, which every request looks at. */
typedef struct {
    mt_word token;         /* of the worker that has it; 0 if none has */
    mt_word demanded_at;   /* the latest of the pools'; 0 while none waits */
    mt_word copying_until; /* a copy is at work until then at most */
} mt_inspection_turn;

enum { MT_DEMAND_SECONDS = 600 }; /* after which nobody waits for it any more */

/* The rest is for any process. */

/* Has the next request of that pool end with an inspection. */
void mt_inspection_demand(mt_inspection_turn *turn, mt_inspected_pool *pool, apr_time_t now);

bool mt_inspection_is_demanded(const mt_inspected_pool *pool, apr_time_t now);

/* Takes the pool's demand for one request, unless another has it or a copy is at work. */
bool mt_inspection_take_demand(const mt_inspection_turn *turn, mt_inspected_pool *pool,
                               apr_time_t now);

/* The request that took it has run in no interpreter. */
static inline void mt_inspection_return_demand(mt_inspected_pool *pool)
{
    MT_STORE(pool->offered_at, 0);
}

/* For a request's orders. `pool` is NULL if it is not known. */
static inline int64_t mt_inspection_order(const mt_inspection_turn *turn, mt_inspected_pool *pool,
                                          apr_time_t now)
{
    if (MT_UNLIKELY(MT_LOAD(turn->demanded_at)) && pool &&
        mt_inspection_take_demand(turn, pool, now)) {
        return MT_WHOEVER_SERVES;
    }
    return MT_LOAD(turn->token);
}

static inline bool mt_pool_inspections_fail(const mt_inspected_pool *pool)
{
    return pool && MT_LOAD(pool->last_try.outcome) != MT_INSPECTED;
}

/* A request has run in an interpreter of that pool. Returns whether inspections work there. */
static inline bool mt_pool_note_inspectable(mt_inspected_pool *pool)
{
    if (!MT_LOAD(pool->is_inspectable)) {
        MT_STORE(pool->is_inspectable, true);
    }
    return !mt_pool_inspections_fail(pool);
}

/* Frees what is stored of a pool, whose place another backend takes. For the collector. */
void mt_inspections_forget(mt_inspections *all, int pool);

#endif
