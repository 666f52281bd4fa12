#include "store/worst.h"

#include <string.h>

#include "model/route.h"

int mt_rank_claim(mt_rank_floor *floor, mt_rank *first, size_t stride, int count, int64_t bytes,
                  apr_time_t now, apr_time_t oldest)
{
    if (mt_is_below(floor, bytes, oldest)) {
        return -1;
    }
    int chosen = -1;
    int64_t least = INT64_MAX, earliest = INT64_MAX, version = 0;
    for (int i = 0; i < count; i++) {
        const mt_rank *rank = (const mt_rank *)((char *)first + (size_t)i * stride);
        int64_t seen = atomic_load(&rank->version), time = MT_LOAD(rank->time);
        int64_t worth = time < oldest ? -1 : MT_LOAD(rank->bytes);
        earliest = mt_min(earliest, time);
        if (worth < least) {
            least = worth;
            chosen = i;
            version = seen;
        }
    }
    /* This predates the write below, so it may be too low. The next scan corrects it. */
    MT_STORE(floor->bytes, least);
    MT_STORE(floor->time, earliest);
    mt_rank *rank = (mt_rank *)((char *)first + (size_t)mt_max(chosen, 0) * stride);
    if (bytes <= least || !mt_write_begin(&rank->version, version, now)) {
        return -1;
    }
    MT_STORE(rank->bytes, bytes);
    MT_STORE(rank->time, now);
    return chosen;
}

void mt_stored_request_set(mt_stored_request *stored, const mt_record *record, mt_row_id route)
{
    stored->route = route;
    stored->time = record->time;
    stored->pid = record->pid;
    stored->status = record->status;
    stored->micros = record->micros;
    memcpy(stored->values, record->values, sizeof stored->values);
    /* Not memcpy: past their ends, these buffers hold bits of other requests. */
    strncpy(stored->method, record->key.method, sizeof stored->method);
    strncpy(stored->url, record->url, sizeof stored->url);
}

mt_worst mt_stored_request_read(const mt_stored_request *stored, const mt_route_ids *routes,
                                apr_pool_t *pool)
{
    uint32_t row = stored->route.row;
    bool has_row = row < routes->rows && routes->epochs[row] == stored->route.epoch;
    mt_worst request = {.time = apr_time_sec(stored->time),
                        .pid = stored->pid,
                        .method = MT_SHARED_TEXT(pool, stored->method),
                        .url = MT_SHARED_TEXT(pool, stored->url),
                        .route_id = has_row ? routes->ids[row] : NULL,
                        .status = stored->status,
                        .micros = mt_shared_number(stored->micros)};
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        request.values[measure] = mt_shared_number(stored->values[measure]);
    }
    return request;
}

void mt_worst_offer(mt_rank_floor *floor, mt_worst_place *places, int count,
                    const mt_record *record, mt_row_id route, apr_time_t oldest)
{
    int index = mt_rank_claim(floor, &places->rank, sizeof *places, count,
                              mt_need_bytes(record->values), record->time, oldest);
    if (index >= 0) {
        mt_stored_request_set(&places[index].request, record, route);
        mt_write_end(&places[index].rank.version);
    }
}

mt_list *mt_worst_read(const mt_worst_place *places, int count, apr_time_t oldest,
                       const mt_route_ids *routes, apr_pool_t *pool)
{
    mt_list *worst = NULL;
    for (int i = 0; i < count; i++) {
        mt_stored_request copy;
        if (MT_LOAD(places[i].rank.time) >= oldest &&
            mt_read_whole(&places[i].rank.version, &copy, &places[i].request, sizeof copy)) {
            worst = worst ? worst : apr_array_make(pool, count, sizeof(mt_worst));
            APR_ARRAY_PUSH(worst, mt_worst) = mt_stored_request_read(&copy, routes, pool);
        }
    }
    mt_worst_sort(worst);
    return worst;
}

void mt_worst_empty(mt_rank_floor *floor, mt_worst_place *places, int count)
{
    MT_STORE(floor->time, 0);
    for (int i = 0; i < count; i++) {
        MT_STORE(places[i].rank.time, 0);
    }
}
