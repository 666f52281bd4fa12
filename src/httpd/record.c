#include "httpd/record.h"

#include "httpd/backends/php_errors.h"
#include "httpd/backends/tickets.h"
#include "httpd/child.h"
#include "httpd/logs.h"
#include "httpd/retiring.h"
#include "httpd/size.h"
#include "store/suspects.h"

MT_HOT static void read_meter(const mt_request *request, int64_t values[MT_MEASURE_COUNT])
{
    const mt_meter *meter = &request->account.meter;
    bool has_heap = mt_self.probes.states.heap, has_pools = mt_self.probes.states.pools;
    bool has_both = has_heap && has_pools;
    mt_core_read(meter, has_heap, values);
    values[MT_PEAK_BYTES] = has_pools ? values[MT_PEAK_BYTES] : MT_ABSENT;
    values[MT_POOL_BYTES] =
        has_pools ? mt_max(meter->pool_peak_bytes, mt_meter_pool_held(meter)) : MT_ABSENT;
    values[MT_POOL_CALLS] = has_both ? meter->pool_calls : MT_ABSENT;
    values[MT_CONNECTION_BYTES] = has_both ? meter->connection_bytes : MT_ABSENT;
    values[MT_RSS_DELTA_BYTES] = values[MT_VSIZE_DELTA_BYTES] = MT_ABSENT;
    MT_UNROLL
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (mt_is_reported(measure)) {
            values[measure] =
                request->progress.has_report ? request->record.values[measure] : MT_ABSENT;
        }
    }
    values[MT_PEAK_BYTES] = mt_max(values[MT_PEAK_BYTES], values[MT_APP_PEAK_BYTES]);
}

void mt_request_figures(mt_request *request, int64_t values[MT_MEASURE_COUNT])
{
    mt_request_catch_up(request);
    read_meter(request, values);
    if (values[MT_PEAK_BYTES] != MT_ABSENT && !request->progress.is_named) {
        values[MT_PEAK_BYTES] = mt_meter_running_bytes(&request->account.meter);
    }
}

int64_t mt_request_figure(mt_request *request, const char *name)
{
    int64_t values[MT_MEASURE_COUNT];
    mt_request_figures(request, values);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (!strcmp(name, mt_measures[measure].name)) {
            return values[measure];
        }
    }
    return MT_ABSENT;
}

static void finish_record(mt_request *request)
{
    const mt_progress *progress = &request->progress;
    mt_record *record = &request->record;
    record->time = apr_time_now();
    record->micros = mt_max(record->time - progress->start, 0);
    record->pid = mt_self.pid;
    record->overlapped = progress->is_overlapped;
    read_meter(request, record->values);
    bool has_enlarged = mt_size_measure(request);
    record->exhausted = request->account.meter.is_exhausted;
    mt_record_judge(record, progress->greedy_bytes);
    record->greedy = record->spike || has_enlarged;
    if (MT_UNLIKELY(progress->php_error && !progress->ticket)) {
        mt_php_error_count(progress->php_error, record);
    }
}

static MT_APART void store_extras(mt_request *request, const mt_placing *place)
{
    const mt_record *record = &request->record;
    if (request->progress.php_error) {
        mt_php_errors_blame(request, place->id);
    }
    /* A reset gives the gauges' places to other names. */
    if (MT_LOAD(request->gauges.present) &&
        request->progress.start >= MT_LOAD(mt_shared->header->since)) {
        mt_gauges_copy(&place->row->gauges, &request->gauges);
    }
    if (request->progress.has_autoload) {
        mt_autoload_store(&place->row->autoload, &request->autoload, record->time);
    }
    if (request->progress.keeps_trace) {
        const mt_tracer *tracer = request->tracer;
        mt_traces_add(mt_shared->traces, record, place->id, tracer->nodes, tracer->count,
                      tracer->dropped, mt_segment_oldest(mt_shared, record->time));
    }
}

MT_HOT static void publish(mt_account *account, const mt_request_end *ending,
                           const mt_kept_status *kept_status)
{
    mt_request *request = (mt_request *)account;
    mt_record *record = &request->record;
    mt_placing place = {ending->row, &mt_shared->table.rows[ending->row.row]};
    bool is_current = (kept_status->gains.requests || kept_status->spread.requests ||
                       kept_status->is_inspectable) &&
                      mt_self.generation == mt_segment_generation(mt_shared);
    mt_segment_note_kept(mt_shared, place.row, MT_HTTPD_POOL, is_current, kept_status,
                         record->time);
    if (MT_UNLIKELY(account->orders.inspection == MT_WHOEVER_SERVES)) {
        mt_inspection_return_demand(&mt_shared->inspections->pools[MT_HTTPD_POOL]);
    }
    record->kept_bytes = mt_self.probes.states.heap ? kept_status->kept_bytes : MT_ABSENT;
    if (request->progress.destination && !request->progress.ticket) {
        mt_row_set_destination(&place, request->progress.destination -
                                           mt_shared->backends->destinations.places);
    }
    if (account->orders.greedy_bytes) {
        mt_suspects_note(mt_shared, &place, record);
        mt_suspects_note_spread(mt_shared, kept_status, record);
    }
    if (MT_UNLIKELY(request->progress.php_error || MT_LOAD(request->gauges.present) ||
                    request->progress.has_autoload || request->progress.keeps_trace)) {
        store_extras(request, &place);
    }
}

static void store_record(mt_request *request)
{
    mt_record *record = &request->record;
    mt_owner *owner = &request->account.owner;
    mt_row_priority priority = {record->greedy ? mt_need_bytes(record->values) : 0,
                                mt_owner_bytes(owner), request->progress.may_fold};
    mt_placing place = request->progress.ticket ? mt_request_pin_likely_row(request, &priority)
                                                : mt_segment_record(mt_shared, record, &priority);
    bool has_route = !request->progress.ticket || place.id.row != MT_OTHER_ROW;
    mt_core_end(&request->account,
                &(mt_request_end){has_route ? mt_self.kept_routes : NULL, place.id,
                                  MT_LOAD(mt_self.slot->open_connections), publish});
    MT_ADD(mt_self.slot->requests, 1);
    if (record->size_read) {
        mt_size_follow(request, place.row);
    }
    /* Even with a cached size: a fast child can serve its first 100 requests between readings. */
    if (MT_UNLIKELY(mt_global.retire_bytes)) {
        mt_retiring_check(record);
    }
    mt_table_unpin(&mt_shared->table, place.id);
}

MT_HOT void mt_record_prefetch(void)
{
    __builtin_prefetch(mt_shared->header);
    __builtin_prefetch(&mt_shared->ring->head, 1);
    __builtin_prefetch(&mt_self.slot->requests, 1);
}

MT_HOT void mt_record_request(mt_request *request)
{
    if (request->progress.is_named && !request->progress.is_ignored) {
        finish_record(request);
        mt_ring_prefetch(mt_shared->ring);
        store_record(request);
        if (request->progress.ticket) {
            mt_request_park(request);
        }
        else {
            mt_logs_add(&request->record);
        }
        return;
    }
    mt_request_drop_ticket(request);
    mt_core_end(&request->account, NULL);
    if (request->progress.start && !mt_is_modest(&request->account.meter)) {
        mt_child_read_size(apr_time_now()); /* so that the next request is not blamed */
    }
}
