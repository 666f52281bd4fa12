/* The table of routes: a fixed number of rows behind a hash index, without locks.
 *
 * A writer pins its row, and a row is only given to another route while nobody pins it, so no
 * request is ever added to the wrong one. A writer that dies leaves one row pinned for good. */
#ifndef MEMTRACK_STORE_TABLE_H
#define MEMTRACK_STORE_TABLE_H

#include "base/ticket.h"
#include "model/route.h"
#include "store/autoload.h"
#include "store/gauges.h"
#include "store/median.h"
#include "store/inspected_route.h"
#include "store/names.h"
#include "store/series.h"
#include "store/suspicion.h"
#include "store/tally.h"
#include "store/worst.h"

enum {
    MT_MOST_ROUTES = 65535, /* an index entry has 16 bits for the row */
    MT_INDEX_PER_ROUTE = 4, /* so sparse that a route all but always finds a place */
    MT_INDEX_PROBES = 16
};

/* A request to a backend passes through a child too, and either may keep memory. */
typedef enum { MT_IN_HTTPD, MT_IN_BACKEND, MT_SIDES } mt_side;

typedef struct {
    _Alignas(64) _Atomic uint64_t state; /* the epoch, whether it is changing hands, the pins */
    _Atomic uint64_t hash;               /* of the key; 0 if the row is free */
    mt_word kept_bytes;                  /* roughly, for choosing what to displace */
    mt_word standouts;     /* of a "{name}" route: a period, and the names given rows in it */
    mt_word was_suspected; /* ever; which saves other rows' requests a look at another page */
    mt_rank_floor worst_floor;
    mt_tally tally;
    mt_route_key key;
    mt_worst_place worst[MT_WORST_PER_ROUTE];
    mt_series kept_series;
    mt_gauge_values gauges;
    mt_suspicion suspicion;
    mt_growth_state growth, backend_growth; /* in httpd's children, and in a backend's workers */
    mt_inspected_route inspected[MT_SIDES];
    mt_word backend;     /* 1 + the place of the backend that last served it, or 0 */
    mt_word destination; /* 1 + the place of the one that its last request went to, or 0 */
    mt_word tried_since; /* when `backend_growth` began, or began anew after a reload */
    mt_word script_time; /* of its last ticket */
    mt_autoload_place autoload;
    mt_median warm_heap_bytes, warm_objects; /* the collector writes these */
    mt_leftover_note leftovers;              /* and this, of the worker that has served most */
} mt_row;

typedef struct {
    mt_word rows_taken; /* besides "(other)" */
    mt_word hand;       /* where the next search for a row to reuse begins */
    mt_word displaced;
} mt_table_state;

/* A process's own view of the table, which no other process can change. */
typedef struct {
    mt_table_state *state;
    mt_row *rows; /* "(other)", then max_routes more */
    uint32_t max_routes;
    _Atomic uint64_t *index;
    size_t index_mask; /* MT_INDEX_PROBES more entries follow the last */
    mt_names names;
    uint64_t seed; /* so that no client can aim at a hash */
} mt_table;

/* What decides whether a request gets a row of its own when the table or its folder is full. */
typedef struct {
    int64_t need_bytes; /* 0 unless it is greedy */
    int64_t kept_bytes;
    bool may_fold; /* its route came from the path */
} mt_row_priority;

/* Finds or makes the key's row, which may be a "{name}" route (the key is changed to match) or
 * "(other)". The row stays the route's until mt_table_unpin. */
mt_row_id mt_table_pin(const mt_table *table, mt_route_key *key, const mt_row_priority *priority,
                       mt_period now);
void mt_table_unpin(const mt_table *table, mt_row_id id);

/* False if the row has gone to another route since. */
bool mt_table_pin_again(const mt_table *table, mt_row_id id);

/* All but `known`, for a request that has yet to be answered. It changes nothing. */
mt_route_hashes mt_table_hashes(const mt_table *table, const mt_route_key *key, bool may_fold,
                                mt_period now);

/* Drops what a row has of its latest or usual request. */
void mt_row_forget_requests(mt_row *row);

/* The rows that have ever been used, "(other)" included. */
uint32_t mt_table_rows(const mt_table *table);

/* NULL unless the row is still that of the route with this mt_row_number, and not "(other)". */
mt_row *mt_table_row(const mt_table *table, uint64_t route);

static inline const mt_growth_state *mt_row_rule(const mt_row *row, mt_side side)
{
    return side == MT_IN_BACKEND ? &row->backend_growth : &row->growth;
}

void mt_row_add_gains(mt_row *row, mt_side side, const mt_gains *gains, apr_time_t now);

/* What the growth rule and inspections together say. */
static inline mt_growth_answer mt_row_answer(const mt_row *row, mt_side side)
{
    return mt_inspected_answer(&row->inspected[side], mt_row_rule(row, side));
}

static inline bool mt_row_is_growing(const mt_row *row)
{
    return mt_row_answer(row, MT_IN_HTTPD).verdict == MT_GROWTH_STEADY ||
           mt_row_answer(row, MT_IN_BACKEND).verdict == MT_GROWTH_STEADY;
}

/* A row's epoch, or -1 while it changes hands. A reader compares it before and after. */
int64_t mt_row_epoch(const mt_row *row);

#endif
