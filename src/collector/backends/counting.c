#include "collector/backends/counting.h"

#include <signal.h>
#include <string.h>

#include <apr_strings.h>

#include "collector/backends/evidence.h"
#include "collector/backends/workers.h"
#include "collector/culprits.h"
#include "collector/logs.h"
#include "store/suspects.h"

/* How long after httpd's end a record is waited for. */
enum {
    UNCLAIMED_SECONDS = 1, /* an agent sends it as soon as the body has gone out */
    CLAIMED_SECONDS = 60,
    /* Work after fastcgi_finish_request() can be long. Where a worker has one thread, its next
     * request tells that a record was lost. */
    SOLE_THREAD_SECONDS = 6 * 3600
};

/* An application's own names for its routes are spread over this many folders of the table's. */
enum { NAME_FOLDERS = 8 };

/* NULL if nobody has claimed it, or that worker has gone. */
static mt_worker *worker_of(const mt_collector *collector, const mt_ticket_place *ticket)
{
    mt_worker *worker =
        &collector->segment->backends->workers[(uint64_t)ticket->worker % MT_WORKERS];
    return mt_ticket_is_claimed(ticket) && worker->id && worker->id == ticket->worker_id ? worker
                                                                                         : NULL;
}

static mt_destination *destination_of(const mt_collector *collector, const mt_ticket_place *ticket)
{
    return &collector->segment->backends->destinations
                .places[(uint64_t)ticket->destination % MT_DESTINATIONS];
}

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

/* Evidence from before a restart of its server says nothing of the code that runs now. */
static void add_growth(const mt_collector *collector, const mt_ticket_place *ticket, mt_row *row)
{
    const mt_backend_place *backend = backend_of(collector, ticket);
    const mt_worker *worker = worker_of(collector, ticket);
    int64_t number = backend - collector->segment->backends->places + 1;
    uint64_t start = MT_LOAD(backend->start);
    if (MT_LOAD(row->backend) == number && MT_LOAD(row->backend_start) != start) {
        mt_growth_reload(&row->backend_growth);
    }
    MT_STORE(row->backend, number);
    MT_STORE(row->backend_start, start);
    if (ticket->answer.growth.requests && (!worker || worker->start == start)) {
        mt_growth_add(&row->backend_growth, &ticket->answer.growth, collector->now);
    }
}

static void count_answered(const mt_collector *collector, mt_ticket_place *ticket)
{
    enum { NOT_FOUND_STATUS = 404 };
    mt_parked *parked = &ticket->parked;
    mt_record *record = &parked->record;
    mt_worker *worker = worker_of(collector, ticket);
    take_answer(parked, ticket);
    take_name(collector, parked, ticket->answer.route);
    apr_cpystrn(record->backend,
                MT_SHARED_TEXT(collector->scratch, backend_of(collector, ticket)->key.name),
                sizeof record->backend);
    record->spike |= record->exhausted || record->values[MT_PEAK_BYTES] >= parked->greedy_bytes;
    record->greedy = record->spike;

    mt_placing place = add_to_table(collector, parked);
    bool stood_out = record->greedy && parked->may_fold;
    mt_raise(&place.row->kept_bytes, record->kept_bytes);
    add_growth(collector, ticket, place.row);
    if (!stood_out && record->status != NOT_FOUND_STATUS) {
        mt_alias_set(collector->segment->tickets, ticket->route_hash, place.id);
    }
    if (worker) {
        mt_worker_learn_row(collector, worker, ticket->answer.row, place.id, stood_out);
    }
    mt_table_unpin(&collector->segment->table, place.id);
}

/* A worker that died has still told how far the request had come. */
static void count_unanswered(const mt_collector *collector, mt_ticket_place *ticket)
{
    mt_parked *parked = &ticket->parked;
    mt_record *record = &parked->record;
    int64_t reached_bytes = mt_ticket_is_claimed(ticket) ? amount(ticket->reached_bytes) : 0;
    if (reached_bytes >= parked->greedy_bytes) {
        record->values[MT_PEAK_BYTES] = mt_max(record->values[MT_PEAK_BYTES], reached_bytes);
        record->spike = record->greedy = true;
    }
    mt_placing place = add_to_table(collector, parked);
    if (parked->is_diagnosed && parked->php_error.line && place.id.row != MT_OTHER_ROW) {
        mt_evidence *evidence = apr_palloc(collector->scratch, sizeof *evidence);
        mt_php_error_evidence(&parked->php_error, mt_row_number(place.id), (uint64_t)record->time,
                              evidence);
        mt_culprits_add(collector, evidence);
    }
    mt_table_unpin(&collector->segment->table, place.id);
}

static bool has_agent_now(const mt_collector *collector, const mt_destination *destination)
{
    MT_EACH_WORKER (worker, collector->segment->backends) {
        if (worker->backend == MT_LOAD(destination->backend) - 1 &&
            mt_worker_is_connected(collector, worker)) {
            return true;
        }
    }
    return false;
}

/* An error can come from a server that never ran the application, or from httpd itself. */
static void note_silence(const mt_collector *collector, const mt_ticket_place *ticket)
{
    enum { FIRST_ERROR_STATUS = 400 };
    mt_destination *destination = destination_of(collector, ticket);
    if (ticket->parked.record.status < FIRST_ERROR_STATUS &&
        !has_agent_now(collector, destination)) {
        MT_STORE(destination->backend, 0);
        MT_STORE(destination->silent_at, mt_shared_number(ticket->agents_heard) + 1);
    }
}

void mt_count(const mt_collector *collector, mt_ticket_place *ticket)
{
    mt_ticket_place own;
    if (!mt_ticket_is_parked(collector->segment->tickets, ticket)) {
        return;
    }
    mt_unlist(collector, ticket);
    if (!mt_ticket_take(collector->segment->tickets, ticket, &own)) {
        return;
    }
    bool is_claimed = mt_ticket_is_claimed(&own);
    is_claimed &&own.has_answer ? count_answered(collector, &own)
                                : count_unanswered(collector, &own);
    if (!is_claimed) {
        note_silence(collector, &own);
    }
    mt_logs_write(collector, &own.parked.record);
}

static bool is_finished(const mt_collector *collector, const mt_ticket_place *ticket,
                        bool has_read_all)
{
    apr_interval_time_t wait = mt_ticket_wait(ticket, collector->now);
    const mt_worker *worker = worker_of(collector, ticket);
    if (mt_ticket_is_claimed(ticket)) {
        return !worker || ticket->has_answer ||
               wait >
                   apr_time_from_sec(worker->threads == 1 ? SOLE_THREAD_SECONDS : CLAIMED_SECONDS);
    }
    /* An agent that has not been heard before claims its first ticket before it answers. */
    const mt_destination *destination = destination_of(collector, ticket);
    bool may_come = MT_LOAD(destination->backend) || ticket->agents_heard;
    return has_read_all && (wait > apr_time_from_sec(UNCLAIMED_SECONDS) ||
                            (!may_come && ticket->parked.record.time < collector->now));
}

#define EACH_TICKET(ticket, all)                                                                 \
    for (mt_ticket_place *ticket = (all)->places; ticket < (all)->places + mt_tickets_used(all); \
         (ticket)++)

void mt_count_finished(const mt_collector *collector, bool has_read_all)
{
    mt_tickets *all = collector->segment->tickets;
    EACH_TICKET (ticket, all) {
        if (mt_ticket_is_parked(all, ticket) && is_finished(collector, ticket, has_read_all)) {
            mt_count(collector, ticket);
        }
    }
    mt_evidence_place_waiting(collector);
}

void mt_count_all(const mt_collector *collector)
{
    EACH_TICKET (ticket, collector->segment->tickets) {
        mt_count(collector, ticket);
    }
}

void mt_unlist(const mt_collector *collector, mt_ticket_place *ticket)
{
    const mt_worker *worker = worker_of(collector, ticket);
    uint64_t place = (uint64_t)ticket->running;
    if (worker && place < MT_RUNNING_PER_WORKER) {
        atomic_store(&mt_worker_slot(collector->segment->backends, worker)->running[place].start,
                     0);
        ticket->running = -1;
    }
}

void mt_give_up_on(const mt_collector *collector, const mt_worker *worker,
                   const mt_ticket_place *except)
{
    EACH_TICKET (ticket, collector->segment->tickets) {
        if (ticket != except && worker_of(collector, ticket) == worker && !ticket->has_answer) {
            mt_unlist(collector, ticket);
            ticket->worker_id = 0;
        }
    }
}

void mt_free_orphaned_tickets(const mt_collector *collector)
{
    mt_tickets *all = collector->segment->tickets;
    EACH_TICKET (ticket, all) {
        int64_t pid = ticket->child_pid;
        if (mt_ticket_is_issued(all, ticket) &&
            (pid <= 0 || pid > INT_MAX || (kill((pid_t)pid, 0) && errno == ESRCH)) &&
            mt_ticket_is_issued(all, ticket) && ticket->child_pid == pid) {
            mt_unlist(collector, ticket);
            mt_ticket_free(all, ticket);
        }
    }
}
