/* The requests of the window that needed the most memory. */
#ifndef MEMTRACK_STORE_WORST_H
#define MEMTRACK_STORE_WORST_H

#include "model/snapshot.h"
#include "store/shared.h"

/* The sort key of an entry in a top-N list of requests or traces. */
typedef struct {
    mt_version version;
    mt_word bytes;
    mt_word time; /* in microseconds */
} mt_rank;

/* The list's threshold, by which most requests are rejected without a scan. */
typedef struct {
    mt_word bytes; /* the least in the list */
    mt_word time;  /* the oldest */
} mt_rank_floor;

static inline bool mt_is_below(const mt_rank_floor *floor, int64_t bytes, apr_time_t oldest)
{
    return bytes <= MT_LOAD(floor->bytes) && MT_LOAD(floor->time) >= oldest;
}

/* Picks the entry that a request of `bytes` replaces, among `count` that are `stride` bytes apart:
 * one from before `oldest`, else the smallest. Returns its index with its seqlock held, or -1. */
int mt_rank_claim(mt_rank_floor *floor, mt_rank *first, size_t stride, int count, int64_t bytes,
                  apr_time_t now, apr_time_t oldest);

/* A finished request, as the lists store it. */
typedef struct {
    mt_row_id route;
    int64_t time, pid, status, micros;
    int64_t values[MT_MEASURE_COUNT];
    char method[MT_METHOD_SIZE];
    char url[MT_URL_SIZE];
} mt_stored_request;

void mt_stored_request_set(mt_stored_request *stored, const mt_record *record, mt_row_id route);

/* The ids of the routes that a snapshot holds, by row. */
typedef struct {
    const char **ids;
    uint32_t *epochs;
    uint32_t rows;
} mt_route_ids;

mt_worst mt_stored_request_read(const mt_stored_request *stored, const mt_route_ids *routes,
                                apr_pool_t *pool);

typedef struct {
    mt_rank rank;
    mt_stored_request request;
} mt_worst_place;

void mt_worst_offer(mt_rank_floor *floor, mt_worst_place *places, int count,
                    const mt_record *record, mt_row_id route, apr_time_t oldest);

/* A list of mt_worst, highest first, without those from before `oldest`. */
mt_list *mt_worst_read(const mt_worst_place *places, int count, apr_time_t oldest,
                       const mt_route_ids *routes, apr_pool_t *pool);

void mt_worst_empty(mt_rank_floor *floor, mt_worst_place *places, int count);

#endif
