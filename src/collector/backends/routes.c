#include "collector/backends/routes.h"

#include <string.h>

#include <apr_strings.h>

#include "collector/samples.h"

static bool is_same(mt_row_id one, mt_row_id other)
{
    return mt_row_number(one) == mt_row_number(other);
}

mt_row_id mt_worker_route(const mt_worker *worker, uint64_t number)
{
    mt_row_id own = mt_row_numbered(number);
    bool is_known = own.row < MT_WIRE_ROWS && worker->rows[own.row].own_epoch == own.epoch;
    return is_known ? worker->rows[own.row].row : (mt_row_id){MT_OTHER_ROW, 0};
}

static void place_balance(const mt_collector *collector, const mt_worker *worker, int64_t place)
{
    MT_STORE(mt_worker_slot(collector->segment->backends, worker)->balances[place].route,
             mt_worker_route(worker, mt_row_number(worker->balance_rows[place])));
}

void mt_worker_take_balances(const mt_collector *collector, mt_worker *worker,
                             const mt_wire_record *record)
{
    mt_child_slot *slot = mt_worker_slot(collector->segment->backends, worker);
    for (uint32_t i = 0; i < record->balance_count; i++) {
        const mt_wire_balance *sent = &record->balances[i];
        worker->balance_rows[sent->place] = MT_LOAD(sent->balance.route);
        place_balance(collector, worker, sent->place);
        for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
            MT_STORE(slot->balances[sent->place].bytes[kind], MT_LOAD(sent->balance.bytes[kind]));
        }
    }
}

/* A sample of kept memory goes to the route that owns it. Any other goes to the row in which the
 * preceding record was counted, which may differ. */
void mt_worker_take_sample(const mt_collector *collector, const mt_worker *worker,
                           mt_sample *sample)
{
    bool is_of_request =
        sample->kind != MT_KEPT && sample->route == mt_row_number(worker->latest_own_row);
    sample->route =
        mt_row_number(is_of_request ? worker->latest_row : mt_worker_route(worker, sample->route));
    mt_profile_table_reword(collector->segment->profile, sample->string);
    mt_sample_take(collector, sample, worker);
}

static void learn(const mt_collector *collector, mt_worker *worker, mt_row_id own, mt_row_id row)
{
    if (own.row < MT_WIRE_ROWS && !is_same(mt_worker_route(worker, mt_row_number(own)), row)) {
        worker->rows[own.row].own_epoch = own.epoch;
        worker->rows[own.row].row = row;
        for (int place = 0; place < MT_ROUTE_BALANCES; place++) {
            place_balance(collector, worker, place);
        }
    }
}

/* Applies the agent's status and route name to the key, as agent/rows.c applies them to the hashes.
 * Returns whether the route is still a path, which may be folded. */
static bool add_answer(const mt_collector *collector, const mt_ticket_place *ticket,
                       mt_route_key *key)
{
    const mt_names *names = &collector->segment->table.names;
    const mt_wire_record *answer = &ticket->answer;
    const char *name = apr_pstrndup(collector->scratch, answer->route, sizeof answer->route - 1);
    if (!ticket->hashes.stem) {
        return false;
    }
    if (answer->status == MT_NOT_FOUND_STATUS && (!*name || *name == '?')) {
        apr_cpystrn(key->route, MT_ROUTE_NOT_FOUND, sizeof key->route);
        return false;
    }
    if (ticket->hashes.known && !mt_is_client_error(answer->status)) {
        mt_names_take_known(names, key, MT_SHARED_TEXT(collector->scratch, ticket->known_name),
                            ticket->known_folder_length);
    }
    return !*name || !mt_names_take_application(names, key, name) || *name == '?';
}

static mt_row_id find_row(const mt_collector *collector, mt_route_key *key,
                          mt_row_priority priority)
{
    const mt_segment *segment = collector->segment;
    mt_row_id id =
        mt_table_pin(&segment->table, key, &priority, mt_segment_period(segment, collector->now));
    mt_table_unpin(&segment->table, id);
    return id;
}

void mt_route_settle(const mt_collector *collector, mt_worker *worker, mt_ticket_place *ticket,
                     const mt_parked *parked)
{
    if (ticket->is_settled) {
        return;
    }
    const mt_wire_record *answer = &ticket->answer;
    int64_t need_bytes = mt_shared_number(mt_need_bytes(answer->values));
    bool is_greedy = need_bytes >= ticket->greedy_bytes || answer->flags & MT_WIRE_EXHAUSTED;
    mt_row_priority priority = {is_greedy ? mt_max(need_bytes, 0) : 0,
                                mt_max(mt_shared_number(answer->kept_status.kept_bytes), 0), false};
    mt_route_key exact = mt_ticket_key(ticket);
    priority.may_fold = add_answer(collector, ticket, &exact) && !(answer->flags & MT_WIRE_EXACT);
    mt_route_key key = exact;
    bool is_folded = priority.may_fold && ticket->hashes.usual != ticket->hashes.exact &&
                     mt_names_fold(&collector->segment->table.names, &key);
    mt_row_id route = find_row(collector, &key, priority), counted = route;

    /* In two cases a request is counted under a name that its worker does not know: httpd has
     * renamed it, or it is a greedy request in a folded folder. */
    if (parked && parked->is_renamed) {
        key = parked->record.key;
        counted =
            find_row(collector, &key, (mt_row_priority){priority.need_bytes, 0, parked->may_fold});
        mt_row_id known = worker ? mt_worker_route(worker, mt_row_number(answer->row)) : route;
        /* The local row maps to that name, unless it has been seen with another before. */
        route = known.row == MT_OTHER_ROW || is_same(known, counted) ? counted : route;
    }
    else if (is_folded && is_greedy) {
        key = exact;
        counted = find_row(collector, &key, (mt_row_priority){priority.need_bytes, 0, true});
    }
    ticket->key = key;
    ticket->route = route;
    ticket->is_settled = true;
    ticket->is_warm = worker && is_same(mt_worker_route(worker, mt_row_number(answer->row)), route);
    if (worker) {
        learn(collector, worker, answer->row, route);
        worker->latest_own_row = answer->row;
        worker->latest_row = counted;
    }
    if (ticket->hashes.stem && !mt_is_client_error(answer->status) &&
        !(answer->flags & MT_WIRE_EXACT)) {
        mt_alias_set(collector->segment->tickets, ticket, route);
    }
}
