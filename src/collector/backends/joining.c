#include "collector/backends/joining.h"

#include <apr_strings.h>

#include "collector/backends/routes.h"
#include "collector/backends/workers.h"
#include "collector/samples.h"
#include "model/parameters.h"
#include "store/suspects.h"

static const mt_backend_place *backend_of(const mt_collector *collector,
                                          const mt_ticket_place *ticket)
{
    return &collector->segment->backends->places[(uint64_t)ticket->backend % MT_BACKENDS];
}

static int64_t amount(int64_t sent)
{
    return sent < 0 ? MT_ABSENT : mt_shared_number(sent);
}

/* Joins the two sides' measures. Amounts of work are summed. Peaks take the maximum, since each
 * process has its own, and so do figures that a reporter may have counted too. Changes of size are
 * the worker's. */
static void add_figures(mt_record *record, const mt_wire_record *answer)
{
    int64_t *values = record->values;
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        int64_t own = values[measure], sent = answer->values[measure];
        bool is_peak = measure == MT_PEAK_BYTES || measure == MT_SUBPROCESS_PEAK_BYTES;
        values[measure] = mt_measures[measure].unit == MT_SIGNED_BYTES ? mt_shared_number(sent)
                          : is_peak || mt_is_reported(measure)         ? mt_max(own, amount(sent))
                                                                       : mt_add(own, amount(sent));
    }
    if (values[MT_APP_PARTIAL] != MT_ABSENT) {
        values[MT_APP_PARTIAL] = 0; /* the agent saw what a reporter missed */
    }
    record->micros = mt_max(record->micros, amount(answer->micros));
}

/* After this, the record's pid and sizes are the worker's, not the child's. */
static void take_answer(mt_parked *parked, const mt_ticket_place *ticket)
{
    mt_record *record = &parked->record;
    const mt_wire_record *answer = &ticket->answer;
    const mt_process_size *size = &ticket->answer_size;
    add_figures(record, answer);
    record->pid = ticket->worker_pid;
    record->size = (mt_process_size){amount(size->rss_bytes), amount(size->anon_bytes),
                                     amount(size->vsize_bytes)};
    record->size_read = true;
    record->kept_bytes = amount(answer->kept_status.kept_bytes);
    record->overlapped = answer->flags & MT_WIRE_OVERLAPPED;
    record->exhausted |= (answer->flags & MT_WIRE_EXHAUSTED) != 0;
    record->external = answer->values[MT_PEAK_BYTES] < 0;
}

static mt_placing add_to_table(const mt_collector *collector, mt_ticket_place *ticket)
{
    mt_record *record = &ticket->parked.record;
    mt_row_priority priority = {record->greedy ? mt_need_bytes(record->values) : 0, 0,
                                ticket->parked.may_fold};
    mt_placing place = mt_segment_record(collector->segment, record, &priority);
    mt_row_set_destination(&place, (int64_t)((uint64_t)ticket->destination % MT_DESTINATIONS));
    if (ticket->is_diagnosed) {
        mt_suspects_note(collector->segment, &place, record);
    }
    return place;
}

/* A worker from before its backend's reload says nothing of the code that runs now. */
static bool is_outdated(const mt_collector *collector, const mt_ticket_place *ticket)
{
    return ticket->release != backend_of(collector, ticket)->release;
}

/* Records the row's backend, and tells the growth rule of a reload if the backend or its WSGI
 * script has loaded new code since the rule began. */
static void note_backend(const mt_collector *collector, const mt_ticket_place *ticket, mt_row *row)
{
    const mt_backend_place *backend = backend_of(collector, ticket);
    apr_time_t tried_since = MT_LOAD(row->tried_since);
    bool is_reloaded =
        tried_since && !is_outdated(collector, ticket) &&
        (backend->release_time > tried_since || ticket->script_time != MT_LOAD(row->script_time));
    if (is_reloaded) {
        mt_growth_reload(&row->backend_growth);
    }
    if (is_reloaded || !tried_since) {
        MT_STORE(row->tried_since, mt_max(collector->now, backend->release_time));
        MT_STORE(row->script_time, ticket->script_time);
    }
    MT_STORE(row->backend, backend - collector->segment->backends->places + 1);
}

static void add_kept(const mt_collector *collector, const mt_ticket_place *ticket)
{
    const mt_segment *segment = collector->segment;
    if (!mt_table_pin_again(&segment->table, ticket->route)) {
        return;
    }
    mt_placing place = {ticket->route, &segment->table.rows[ticket->route.row]};
    mt_record calm = ticket->parked.record;
    mt_kept_status kept_status = ticket->answer.kept_status;
    kept_status.kept_bytes = calm.kept_bytes;
    calm.spike = false;
    note_backend(collector, ticket, place.row);
    int pool = (int)((uint64_t)ticket->backend % MT_BACKENDS);
    if (kept_status.is_inspectable && !MT_LOAD(segment->backends->places[pool].is_inspectable)) {
        /* Left by the previous backend at this index. */
        mt_inspections_forget(segment->inspections, pool);
        MT_STORE(segment->backends->places[pool].is_inspectable, true);
    }
    mt_segment_note_kept(segment, place.row, pool, !is_outdated(collector, ticket), &kept_status,
                         collector->now);
    if (ticket->is_diagnosed) {
        mt_suspects_note(segment, &place, &calm);
        mt_suspects_note_spread(segment, &kept_status, &calm);
    }
    mt_table_unpin(&segment->table, place.id);
}

static void add_extras(const mt_collector *collector, const mt_ticket_place *ticket, mt_row *row)
{
#define X(constant, name) name,
    static const char *const gauge_names[] = {MT_RUNTIME_GAUGES(X)};
#undef X
    const mt_wire_record *answer = &ticket->answer;
    for (int i = 0; i < MT_RUNTIME_GAUGE_COUNT; i++) {
        if (answer->gauges[i] >= 0) {
            mt_gauge_set(&collector->segment->header->route_gauge_names, &row->gauges,
                         gauge_names[i], (double)answer->gauges[i]);
        }
    }
    mt_autoload_store(&row->autoload, &answer->autoload, collector->now);
    if (ticket->is_warm) {
        /* Beside others, a request's bytes do not repeat: one thread's write makes SQLite refill
         * every other's cache, for example. */
        if (!(answer->flags & MT_WIRE_OVERLAPPED)) {
            mt_median_add(&row->warm_heap_bytes, answer->values[MT_HEAP_BYTES]);
        }
        mt_median_add(&row->warm_objects, answer->values[MT_APP_OBJECTS]);
    }
}

static void add_answered(const mt_collector *collector, mt_ticket_place *ticket)
{
    mt_worker *worker = mt_worker_of_ticket(collector, ticket);
    mt_parked *parked = &ticket->parked;
    mt_record *record = &parked->record;
    mt_route_settle(collector, worker, ticket, parked);
    if (!parked->is_renamed) {
        record->key = mt_ticket_key(ticket);
        parked->may_fold = false;
    }
    take_answer(parked, ticket);
    mt_url_hide_parameters(record->url, MT_SHARED_TEXT(collector->scratch, ticket->answer.route));
    apr_cpystrn(record->backend,
                MT_SHARED_TEXT(collector->scratch, backend_of(collector, ticket)->key.name),
                sizeof record->backend);
    mt_record_judge(record, ticket->greedy_bytes);
    record->greedy = record->spike;

    mt_placing place = add_to_table(collector, ticket);
    note_backend(collector, ticket, place.row);
    add_extras(collector, ticket, place.row);
    mt_table_unpin(&collector->segment->table, place.id);
    add_kept(collector, ticket);
}

/* For a request without a record. If its worker died, its last "running" message gives the peak. */
static void add_unanswered(const mt_collector *collector, mt_ticket_place *ticket)
{
    mt_parked *parked = &ticket->parked;
    mt_record *record = &parked->record;
    int64_t reached_bytes = mt_ticket_is_claimed(ticket) ? amount(ticket->reached_bytes) : 0;
    if (reached_bytes >= ticket->greedy_bytes) {
        record->values[MT_PEAK_BYTES] = mt_max(record->values[MT_PEAK_BYTES], reached_bytes);
        record->spike = record->greedy = true;
        record->external = false;
    }
    if (parked->php_error.line) {
        mt_php_error_count(&parked->php_error, record);
    }
    mt_placing place = add_to_table(collector, ticket);
    if (ticket->is_diagnosed && parked->php_error.line && place.id.row != MT_OTHER_ROW) {
        mt_sample *sample = apr_palloc(collector->scratch, sizeof *sample);
        mt_php_error_sample(&parked->php_error, mt_row_number(place.id), (uint64_t)record->time,
                            sample);
        mt_sample_take(collector, sample, NULL);
    }
    mt_table_unpin(&collector->segment->table, place.id);
}

void mt_join(const mt_collector *collector, mt_ticket_place *ticket)
{
    if (mt_ticket_is_claimed(ticket) && ticket->has_answer) {
        add_answered(collector, ticket);
    }
    else {
        add_unanswered(collector, ticket);
    }
}
