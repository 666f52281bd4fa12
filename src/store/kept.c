#include "store/kept.h"

#include <math.h>

enum { SECONDS_PER_HOUR = 3600 };

static void add_balance(mt_kept_sum *sum, const mt_route_balance *balance)
{
    int64_t total = 0;
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        int64_t bytes = mt_balance_bytes(balance, kind);
        sum->bytes[kind] = mt_shared_number(sum->bytes[kind] + bytes);
        total += bytes;
    }
    sum->total_bytes = mt_shared_number(sum->total_bytes + total);
    sum->child_max_bytes = mt_max(sum->child_max_bytes, total);
}

static void add_slots(const mt_segment *segment, mt_children slots, uint32_t rows,
                      mt_kept_sum *sums)
{
    for (int child = 0; child < slots.count; child++) {
        const mt_child_slot *slot = mt_child_at(&slots, child);
        for (int i = 0; MT_LOAD(slot->since) && i < MT_ROUTE_BALANCES; i++) {
            const mt_route_balance *balance = &slot->balances[i];
            mt_row_id id = MT_LOAD(balance->route);
            bool is_current =
                i > 0 && id.row < rows &&
                (id.row == MT_OTHER_ROW || mt_row_epoch(&segment->table.rows[id.row]) == id.epoch);
            add_balance(&sums[is_current ? id.row : MT_OTHER_ROW], balance);
        }
    }
}

mt_kept_sum *mt_kept_sums(const mt_segment *segment, uint32_t rows, apr_pool_t *pool)
{
    mt_kept_sum *sums = apr_pcalloc(pool, rows * sizeof *sums);
    add_slots(segment, segment->children, rows, sums);
    add_slots(segment, mt_worker_slots(segment->backends), rows, sums);
    return sums;
}

static int64_t per_hour(const mt_growth_answer *answer, apr_time_t now)
{
    double seconds = ((double)now - (double)answer->pace_start) / APR_USEC_PER_SEC;
    double bytes = (double)answer->bytes_per_request * (double)answer->pace_requests;
    return seconds > 0 && bytes > 0 ? (int64_t)fmin(bytes / seconds * SECONDS_PER_HOUR, 1e15) : 0;
}

void mt_kept_read(const mt_row *row, const mt_kept_sum *kept, apr_time_t now, mt_route *route)
{
    route->kept_bytes = kept->total_bytes;
    route->kept_heap_bytes = kept->bytes[MT_KEPT_HEAP];
    route->kept_pool_bytes = kept->bytes[MT_KEPT_POOL];
    route->kept_mapped_bytes = kept->bytes[MT_KEPT_MAPPED];
    route->kept_child_max_bytes = kept->child_max_bytes;
    for (mt_side side = 0; side < MT_SIDES; side++) {
        const mt_inspected_route *inspected = &row->inspected[side];
        int64_t lent_bytes = mt_inspected_lent_bytes(inspected, route->kept_heap_bytes);
        route->kept_bytes -= lent_bytes;
        route->kept_heap_bytes -= lent_bytes;
        route->kept_child_max_bytes -=
            mt_inspected_lent_bytes(inspected, route->kept_child_max_bytes);
    }

    route->garbage_bytes = mt_max(mt_inspected_garbage(&row->inspected[MT_IN_HTTPD]),
                                  mt_inspected_garbage(&row->inspected[MT_IN_BACKEND]));
    mt_growth_answer own = mt_row_answer(row, MT_IN_HTTPD);
    mt_growth_answer backend = mt_row_answer(row, MT_IN_BACKEND);
    mt_route_set_growth(route, &own);
    route->growth_bytes_per_hour = per_hour(&own, now);
    if (backend.requests) {
        mt_route behind = *route;
        mt_route_set_growth(&behind, &backend);
        behind.growth_bytes_per_hour = per_hour(&backend, now);
        int64_t rate = route->growth_bytes_per_request + behind.growth_bytes_per_request;
        mt_route_join_growth(route, &behind);
        route->growth_bytes_per_request = rate;
    }
    /* A route that keeps nothing now is not suspected. Its high-water marks can rise all the same,
     * as with the state of short-lived connections. */
    if (route->suspected && route->verdict != MT_GROWING && !route->kept_bytes) {
        route->suspected = false;
        route->requests_needed = route->judged ? 0 : route->requests_needed;
        route->growth_bytes_per_request = route->growth_bytes_per_hour = 0;
    }
}

/* Returns what all routes keep. */
static int64_t add_route_history(const mt_segment *segment, apr_time_t now, apr_pool_t *pool)
{
    uint32_t rows = mt_table_rows(&segment->table);
    const mt_kept_sum *sums = mt_kept_sums(segment, rows, pool);
    int64_t total = 0;
    for (uint32_t i = 0; i < rows; i++) {
        mt_row *row = &segment->table.rows[i];
        MT_STORE(row->kept_bytes, sums[i].total_bytes);
        if (sums[i].total_bytes || row->kept_series.count) {
            mt_series_add(&row->kept_series, apr_time_sec(now), sums[i].total_bytes);
        }
        total += sums[i].total_bytes;
    }
    return total;
}

void mt_segment_add_history(const mt_segment *segment, apr_time_t now, apr_pool_t *pool)
{
    int64_t anon_bytes = MT_ABSENT;
    bool has_ledger = false;
    for (int i = 0; i < segment->children.count; i++) {
        mt_child_slot *slot = mt_child_at(&segment->children, i);
        int64_t bytes = mt_shared_number(MT_LOAD(slot->anon_bytes));
        if (MT_LOAD(slot->since) && bytes > 0) {
            mt_series_add(&slot->anon_series, apr_time_sec(now), bytes);
            anon_bytes = mt_add(anon_bytes, bytes);
        }
        has_ledger |= MT_LOAD(slot->has_ledger) != 0;
    }
    int64_t kept_bytes = add_route_history(segment, now, pool);
    mt_series_add(&segment->header->anon_series, apr_time_sec(now), anon_bytes);
    mt_series_add(&segment->header->kept_series, apr_time_sec(now),
                  has_ledger ? kept_bytes : MT_ABSENT);
}
