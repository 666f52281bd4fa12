#include "collector/backends/joining.h"

#include <string.h>

#include <apr_strings.h>

#include "collector/backends/workers.h"
#include "collector/samples.h"
#include "model/parameters.h"
#include "store/suspects.h"

/* An application's own names for its routes are spread over this many folders of the table's. */
enum { NAME_FOLDERS = 8 };

enum { NOT_FOUND_STATUS = 404 };

static const mt_backend_place *backend_of(const mt_collector *collector,
                                          const mt_ticket_place *ticket)
{
    return &collector->segment->backends->places[(uint64_t)ticket->backend % MT_BACKENDS];
}

static int64_t amount(int64_t sent)
{
    return sent < 0 ? MT_ABSENT : mt_shared_number(sent);
}

/* Work adds up. A peak does not, since each process has its own. */
static void add_figures(mt_record *record, const mt_wire_record *answer)
{
    int64_t *values = record->values;
#define ADD(measure, member) values[measure] = mt_add(values[measure], amount(answer->member))
    ADD(MT_HEAP_BYTES, heap_bytes);
    ADD(MT_HEAP_CALLS, heap_calls);
    ADD(MT_GROWS, grows);
    ADD(MT_RELEASES, releases);
#undef ADD
#define RAISE(measure, member) values[measure] = mt_max(values[measure], amount(answer->member))
    RAISE(MT_PEAK_BYTES, peak_bytes);
    RAISE(MT_SUBPROCESS_PEAK_BYTES, subprocess_peak_bytes);
    RAISE(MT_APP_GC_RUNS, gc_runs);
    RAISE(MT_APP_GC_MICROS, gc_micros);
    RAISE(MT_APP_OBJECTS, objects);
#undef RAISE
    if (values[MT_APP_PARTIAL] != MT_ABSENT) {
        values[MT_APP_PARTIAL] = 0; /* the agent saw what a reporter missed */
    }
    values[MT_RSS_DELTA_BYTES] = mt_shared_number(answer->rss_delta_bytes);
    values[MT_VSIZE_DELTA_BYTES] = mt_shared_number(answer->vsize_delta_bytes);
    record->micros = mt_max(record->micros, amount(answer->micros));
}

/* From here on the record is the worker's, as others are a child's. */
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
    record->kept_bytes = amount(answer->kept_bytes);
    record->overlapped = answer->flags & MT_WIRE_OVERLAPPED;
    record->exhausted |= (answer->flags & MT_WIRE_EXHAUSTED) != 0;
    record->external = answer->peak_bytes < 0;
}

/* The name is the application's text, so the number of them is bounded like that of paths. */
static void take_name(const mt_collector *collector, mt_parked *parked, const char *sent)
{
    const mt_names *names = &collector->segment->table.names;
    mt_route_key *key = &parked->record.key;
    const char *name = apr_pstrndup(collector->scratch, sent, MT_WIRE_ROUTE_SIZE - 1);
    bool is_query = *name == '?';
    if (!*name || parked->is_name_fixed || (is_query && !parked->may_fold)) {
        return;
    }
    uint64_t hash = mt_hash(names->seed, name, strlen(name));
    uint64_t folder = mt_route_key_stem(key, names->seed + hash % NAME_FOLDERS);
    if (mt_names_admit(names, folder, mt_hash(folder, &hash, sizeof hash))) {
        mt_route_rename(key->route, name);
        parked->may_fold = is_query;
    }
}

static mt_placing add_to_table(const mt_collector *collector, mt_parked *parked)
{
    mt_record *record = &parked->record;
    mt_claim claim = {record->greedy ? mt_need_bytes(record->values) : 0, 0, parked->may_fold};
    /* A worker sums what it keeps under the folded name, so no one name can claim that. */
    if (!record->greedy && record->kept_bytes > 0) {
        if (parked->may_fold) {
            mt_names_fold(&collector->segment->table.names, &record->key);
        }
        claim = (mt_claim){0, record->kept_bytes, false};
    }
    mt_placing place = mt_segment_record(collector->segment, record, &claim);
    if (parked->is_diagnosed) {
        mt_suspects_note(collector->segment, &place, record);
    }
    return place;
}

/* The row for all requests that a worker sums with this one. It goes by the ticket, so it knows
 * neither a name from the response, nor which names of a full folder have rows of their own. */
static mt_row_id pin_common_row(const mt_collector *collector, const mt_ticket_place *ticket)
{
    const mt_table *table = &collector->segment->table;
    mt_parked early = ticket->parked;
    mt_record *record = &early.record;
    bool is_not_found = record->status == NOT_FOUND_STATUS && !*ticket->answer.route;
    apr_cpystrn(record->key.route, is_not_found ? MT_ROUTE_NOT_FOUND : ticket->route,
                sizeof record->key.route);
    early.is_name_fixed = ticket->is_name_fixed;
    early.may_fold = !early.is_name_fixed;
    take_name(collector, &early, ticket->answer.route);
    if (early.may_fold) {
        mt_names_fold(&table->names, &record->key);
    }
    return mt_table_pin(table, &record->key, &(mt_claim){0, mt_max(record->kept_bytes, 0), false},
                        mt_segment_period(collector->segment, record->time));
}

/* What a worker keeps under one row of its own is a route's while no other route has shared it. */
static mt_placing pin_keeping_row(const mt_collector *collector, const mt_ticket_place *ticket,
                                  const mt_worker *worker, mt_row_id counted)
{
    const mt_table *table = &collector->segment->table;
    mt_row_id id;
    bool is_alone = worker && (!mt_worker_find_row(worker, ticket->answer.row, &id) ||
                               mt_row_number(id) == mt_row_number(counted));
    id = is_alone && mt_table_pin_again(table, counted) ? counted
                                                        : pin_common_row(collector, ticket);
    return (mt_placing){id, &table->rows[id.row]};
}

static void note_backend(const mt_collector *collector, const mt_ticket_place *ticket, mt_row *row)
{
    const mt_backend_place *backend = backend_of(collector, ticket);
    int64_t number = backend - collector->segment->backends->places + 1;
    uint64_t start = MT_LOAD(backend->start);
    uint64_t code = start ^ (uint64_t)ticket->script_time;
    uint64_t last_code = MT_LOAD(row->backend_start);
    /* Puma is named after its folder, so a deploy can rename a backend that keeps its master. */
    bool has_same_master = start >> 32 && last_code >> 32 == start >> 32;
    if ((MT_LOAD(row->backend) == number || has_same_master) && last_code != code) {
        mt_growth_reload(&row->backend_growth);
    }
    MT_STORE(row->backend, number);
    MT_STORE(row->backend_start, code);
}

/* Returns the row that has it. A worker from before a restart of its server says nothing of the
 * code that runs now. */
static mt_row_id add_kept(const mt_collector *collector, const mt_ticket_place *ticket,
                          mt_row_id counted)
{
    mt_worker *worker = mt_worker_of_ticket(collector, ticket);
    mt_placing place = pin_keeping_row(collector, ticket, worker, counted);
    mt_raise(&place.row->kept_bytes, ticket->parked.record.kept_bytes);
    if (worker) {
        mt_worker_learn_row(collector, worker, ticket->answer.row, place.id, counted);
    }
    note_backend(collector, ticket, place.row);
    if (ticket->answer.growth.requests &&
        !(worker && mt_worker_is_outdated(worker, MT_LOAD(backend_of(collector, ticket)->start)))) {
        mt_row_weigh(place.row, &place.row->backend_growth, &ticket->answer.growth, collector->now);
    }
    if (ticket->parked.is_diagnosed && place.id.row != counted.row) {
        mt_record calm = ticket->parked.record;
        calm.spike = false;
        mt_suspects_note(collector->segment, &place, &calm);
    }
    mt_table_unpin(&collector->segment->table, place.id);
    return place.id;
}

static void add_answered(const mt_collector *collector, mt_ticket_place *ticket)
{
    const mt_table *table = &collector->segment->table;
    mt_parked *parked = &ticket->parked;
    mt_record *record = &parked->record;
    take_answer(parked, ticket);
    take_name(collector, parked, ticket->answer.route);
    mt_url_hide_parameters(record->url, MT_SHARED_TEXT(collector->scratch, ticket->answer.route));
    apr_cpystrn(record->backend,
                MT_SHARED_TEXT(collector->scratch, backend_of(collector, ticket)->key.name),
                sizeof record->backend);
    record->spike |= record->exhausted || mt_need_bytes(record->values) >= parked->greedy_bytes;
    record->greedy = record->spike;

    mt_placing place = add_to_table(collector, parked);
    note_backend(collector, ticket, place.row);
    mt_row_id keeping = add_kept(collector, ticket, place.id);
    bool stood_out = parked->may_fold && mt_table_hash(table, &record->key, true) !=
                                             mt_table_hash(table, &record->key, false);
    if (!stood_out && !parked->is_name_fixed && record->status != NOT_FOUND_STATUS) {
        mt_alias_set(collector->segment->tickets, ticket->route_hash, keeping);
    }
    mt_table_unpin(table, place.id);
}

/* A worker that died has still told how far the request had come. */
static void add_unanswered(const mt_collector *collector, mt_ticket_place *ticket)
{
    mt_parked *parked = &ticket->parked;
    mt_record *record = &parked->record;
    int64_t reached_bytes = mt_ticket_is_claimed(ticket) ? amount(ticket->reached_bytes) : 0;
    if (reached_bytes >= parked->greedy_bytes) {
        record->values[MT_PEAK_BYTES] = mt_max(record->values[MT_PEAK_BYTES], reached_bytes);
        record->spike = record->greedy = true;
        record->external = false;
    }
    if (parked->php_error.line) {
        mt_php_error_count(&parked->php_error, record);
    }
    mt_placing place = add_to_table(collector, parked);
    if (parked->is_diagnosed && parked->php_error.line && place.id.row != MT_OTHER_ROW) {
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
