/* What a child's accounts publish in shared memory about the bytes that routes keep. */
#ifndef MEMTRACK_BASE_KEPT_H
#define MEMTRACK_BASE_KEPT_H

#include "base/atomics.h"
#include "base/gains.h"

/* The mean distance between sampled bytes of heap. */
#define MT_LEDGER_INTERVAL (32 * MT_KIB)

typedef enum { MT_KEPT_HEAP, MT_KEPT_POOL, MT_KEPT_MAPPED, MT_KEPT_KINDS } mt_kept_kind;

/* A route's row in the table. Rows are reused, and `epoch` is the row's generation number. */
typedef struct {
    uint32_t row;
    uint32_t epoch;
} mt_row_id;

/* The same as one number, for a worker that only passes it back. */
static inline uint64_t mt_row_number(mt_row_id id)
{
    return (uint64_t)id.epoch << 32 | id.row;
}

static inline mt_row_id mt_row_numbered(uint64_t number)
{
    return (mt_row_id){(uint32_t)number, (uint32_t)(number >> 32)};
}

/* The row of "(other)", which is never reused. */
enum { MT_OTHER_ROW = 0 };

/* mt_row_number of "(other)" is 0, which elsewhere means "none". The search for a leak in code that
 * many routes share therefore uses these aliases: the first as mt_orders.suspect, the second as the
 * route of samples and score tables. */
enum { MT_OTHER_SUSPECT = 1 << 16 };
#define MT_OTHER_ROUTE ((uint64_t)1 << 32)

/* What one child keeps for one route. */
typedef struct {
    _Atomic mt_row_id route;
    mt_word bytes[MT_KEPT_KINDS];
} mt_route_balance;

/* A child lists the routes that keep the most. The first balance sums all the others. */
enum { MT_ROUTE_BALANCES = 64 };

/* A route's state in one worker, after an ended request's bytes have passed to it. */
typedef struct {
    int64_t kept_bytes;      /* what this worker now keeps for the route */
    mt_gains gains;          /* for mt_growth_add; most requests leave `requests` 0 */
    mt_gains spread;         /* the same for "(other)": the sum of the unlisted routes */
    int64_t is_contradicted; /* the ledger exceeded the process's size, and was cut */
    int64_t is_inspectable;  /* the request ran in an interpreter that can be inspected */
} mt_kept_status;

/* A request that keeps this much always gets a row under its own name. */
enum { MT_KEPT_BYTES_FOR_OWN_NAME = 256 << 10 };

/* Whether a request that kept `kept_bytes` gets its own row although its folder has too many names.
 * True for a large amount, or for every third keeping request of a name, which it counts by `hash`
 * in a small cache. */
bool mt_keeping_earns_name(uint64_t hash, int64_t kept_bytes);

#endif
