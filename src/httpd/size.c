#include "httpd/size.h"

#include <stdlib.h>

#include "httpd/child.h"
#include "runtime/runtimes.h"

enum {
    /* A modest request that is also this brief cannot have touched much either. */
    BRIEF_MICROS = 1000,
    /* An overlapped request also waits for the CPU, and a change would not be its own. */
    BRIEF_BESIDE_OTHERS_MICROS = 10000,
    /* A request that ran alone is greedy if its child grew by more than these bytes, and by more
     * than its size / this divisor. */
    GREEDY_GROWTH_BYTES = 256 << 10,
    GREEDY_GROWTH_DIVISOR = 200,
    /* The least that malloc takes from the kernel at a time. */
    HEAP_STEP_BYTES = 128 << 10,
    /* After a peak like this, the kernel is asked how large the child has been. */
    NOTABLE_PEAK_BYTES = 1 << 20
};

/* The most that requests can have added to the size since it was last read. */
static mt_word unread_bytes;

/* The kernel's high-water mark when it was last asked. Only a rise is the present request's. */
static mt_word known_high_bytes;

/* The part of a change in the resident size that is surely this request's. Some of it can be older:
 * the kernel counts pages in batches, and a cached size lacks what other requests did since. That
 * margin is subtracted, unless the request's own meter shows at least half of the change. */
static MT_APART int64_t sure_change(const mt_request *request, int64_t change, int64_t others_bytes)
{
    int64_t margin = mt_process_batch_bytes() + others_bytes;
    if (request->progress.is_overlapped) {
        return 0;
    }
    if (mt_meter_running_bytes(&request->account.meter) >= llabs(change) / 2) {
        return change;
    }
    return change > 0 ? mt_max(change - margin, 0) : mt_min(change + margin, 0);
}

/* libc asks the kernel directly, so the process's size shows what the probes did not. An overlapped
 * request is charged with that only if it allocated enough to have caused it. */
static void count_unseen_calls(const mt_request *request, int64_t resident, int64_t *values)
{
    bool could_have = !request->progress.is_overlapped || !mt_self.probes.states.heap ||
                      !mt_is_modest(&request->account.meter);
    int64_t virtual = could_have ? values[MT_VSIZE_DELTA_BYTES] : 0;
    values[MT_GROWS] = mt_max(values[MT_GROWS], virtual > 0 || resident >= HEAP_STEP_BYTES);
    values[MT_RELEASES] = mt_max(values[MT_RELEASES], virtual < 0 || resident <= -HEAP_STEP_BYTES);
}

static inline bool wants_deltas(const mt_request *request)
{
    const mt_progress *progress = &request->progress;
    const mt_meter *meter = &request->account.meter;
    int64_t micros = request->record.micros;
    /* With a ticket it spent its time waiting, and the deltas that count are its worker's. */
    if (progress->ticket) {
        return !mt_is_modest(meter);
    }
    /* Beside others, as HTTP/2's streams are, a pool block more or less is not worth a reading. */
    return progress->has_fresh_size ||
           (progress->is_overlapped
                ? micros > BRIEF_BESIDE_OTHERS_MICROS || mt_meter_peak(meter) >= MT_MODEST_BYTES
                : micros > BRIEF_MICROS || !mt_is_modest(meter));
}

MT_HOT bool mt_size_measure(mt_request *request)
{
    const mt_progress *progress = &request->progress;
    const mt_meter *meter = &request->account.meter;
    const mt_process_size *before = &progress->size_before;
    mt_record *record = &request->record;
    bool has_deltas = wants_deltas(request);
    record->size_read = has_deltas || !mt_child_recent_size(record->time, &record->size);
    int64_t others_bytes = MT_LOAD(unread_bytes);
    MT_STORE(unread_bytes, record->size_read ? 0 : others_bytes + mt_meter_peak(meter));
    if (record->size_read) {
        record->size = mt_child_read_size(record->time);
    }
    if (record->size.anon_bytes == MT_ABSENT || before->anon_bytes == MT_ABSENT ||
        (progress->ticket && !has_deltas)) {
        return false;
    }
    const mt_process_size *after = has_deltas ? &record->size : before;
    int64_t change = record->values[MT_RSS_DELTA_BYTES] = after->anon_bytes - before->anon_bytes;
    record->values[MT_VSIZE_DELTA_BYTES] = after->vsize_bytes - before->vsize_bytes;
    change = change ? sure_change(request, change, progress->has_fresh_size ? 0 : others_bytes) : 0;
    count_unseen_calls(request, change, record->values);
    return change > GREEDY_GROWTH_BYTES && change > before->anon_bytes / GREEDY_GROWTH_DIVISOR;
}

static void blame(mt_mark_holder *holder, const mt_row *row, int64_t bytes)
{
    if (bytes > holder->route_bytes && row != &mt_shared->table.rows[MT_OTHER_ROW]) {
        holder->route_bytes = bytes;
        holder->key = row->key;
    }
}

/* With the route that keeps the most in it. */
static void remember_child(apr_time_t time, int64_t own_bytes)
{
    mt_mark_holder child = {.time = time, .bytes = own_bytes};
    for (int i = 1; i < MT_ROUTE_BALANCES; i++) {
        const mt_route_balance *balance = &mt_self.slot->balances[i];
        mt_row_id id = MT_LOAD(balance->route);
        if (id.row < mt_table_rows(&mt_shared->table) &&
            mt_row_epoch(&mt_shared->table.rows[id.row]) == id.epoch) {
            blame(&child, &mt_shared->table.rows[id.row], mt_balance_total_bytes(balance));
        }
    }
    mt_mark_offer(&mt_shared->header->largest.worker, &child);
}

/* A request can allocate more than it touches, so the child's highest size bounds it. */
static void remember_spike(const mt_request *request, const mt_row *row, int64_t most_own_bytes)
{
    mt_mark *mark = &mt_shared->header->largest.spike;
    int64_t bytes = mt_min(mt_meter_peak(&request->account.meter), most_own_bytes);
    if (mt_mark_wants(mark, bytes, request->record.time)) {
        mt_mark_holder spike = {.time = request->record.time, .bytes = bytes};
        blame(&spike, row, bytes);
        mt_mark_offer(mark, &spike);
    }
}

MT_WARM void mt_size_follow(const mt_request *request, const mt_row *row)
{
    const mt_record *record = &request->record;
    int64_t most_bytes = record->size.anon_bytes, birth_bytes = MT_LOAD(mt_self.slot->birth_bytes);
    /* The present size misses a spike: it is over by now, and the readings during it came before
     * its pages were touched. The kernel's high-water mark has it. */
    if (mt_meter_running_bytes(&request->account.meter) >= NOTABLE_PEAK_BYTES ||
        !mt_self.probes.states.heap) {
        int64_t high_bytes = mt_process_most_anon_bytes(RUSAGE_SELF, record->size);
        if (high_bytes > MT_LOAD(known_high_bytes)) {
            most_bytes = mt_max(most_bytes, high_bytes);
            MT_STORE(known_high_bytes, high_bytes);
            mt_raise(&mt_self.slot->anon_max_bytes, high_bytes);
        }
        remember_spike(request, row, mt_subtract(high_bytes, birth_bytes));
    }
    int64_t own_bytes = mt_subtract(most_bytes, birth_bytes);
    if (mt_mark_wants(&mt_shared->header->largest.worker, own_bytes, record->time)) {
        remember_child(record->time, own_bytes);
    }
    MT_STORE(mt_self.slot->php_cache_bytes, mt_runtimes_cached_bytes());
}
