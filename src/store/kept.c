#include "store/kept.h"

enum { SECONDS_PER_HOUR = 3600 };

static void add_share(mt_kept_sum *sum, const mt_route_share *share)
{
    int64_t total = 0;
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        int64_t bytes = mt_share_bytes(share, kind);
        sum->bytes[kind] = mt_shared_number(sum->bytes[kind] + bytes);
        total += bytes;
    }
    sum->total_bytes = mt_shared_number(sum->total_bytes + total);
    sum->child_max_bytes = mt_max(sum->child_max_bytes, total);
}

static void add_slope(mt_kept_sum *sum, const mt_route_share *share, apr_time_t now)
{
    double rise = (double)MT_LOAD(share->rise_bytes), run = (double)MT_LOAD(share->run_requests);
    double seconds = ((double)now - (double)MT_LOAD(share->run_start)) / APR_USEC_PER_SEC;
    if (run > 0 && seconds > 0) {
        sum->rise_bytes += rise;
        sum->run_requests += run;
        sum->bytes_per_hour += rise / seconds * SECONDS_PER_HOUR;
    }
}

mt_kept_sum *mt_kept_sums(const mt_segment *segment, uint32_t rows, apr_time_t now,
                          apr_pool_t *pool)
{
    mt_kept_sum *sums = apr_pcalloc(pool, rows * sizeof *sums);
    for (int child = 0; child < segment->children.count; child++) {
        const mt_child_slot *slot = mt_child_at(&segment->children, child);
        for (int i = 0; MT_LOAD(slot->since) && i < MT_ROUTE_SHARES; i++) {
            const mt_route_share *share = &slot->shares[i];
            mt_row_id id = MT_LOAD(share->route);
            bool is_current =
                i > 0 && id.row < rows &&
                (id.row == MT_OTHER_ROW || mt_row_epoch(&segment->table.rows[id.row]) == id.epoch);
            add_share(&sums[is_current ? id.row : MT_OTHER_ROW], share);
            if (is_current) {
                add_slope(&sums[id.row], share, now);
            }
        }
    }
    return sums;
}

/* Returns what all routes keep. */
static int64_t add_route_history(const mt_segment *segment, apr_time_t now, apr_pool_t *pool)
{
    uint32_t rows = mt_table_rows(&segment->table);
    const mt_kept_sum *sums = mt_kept_sums(segment, rows, now, pool);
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
