#include "httpd/backends/tickets.h"

#include <sys/random.h>

#include "httpd/backends/socket.h"
#include "httpd/child.h"
#include "httpd/logs.h"
#include "httpd/messages.h"
#include "httpd/naming.h"
#include "store/suspects.h"

static const apr_interval_time_t OVERDUE_AFTER = 3 * APR_USEC_PER_SEC;

MT_WARM void mt_request_drop_ticket(mt_request *request)
{
    if (request->progress.ticket) {
        mt_ticket_free(mt_shared->tickets, request->progress.ticket);
        request->progress.ticket = NULL;
    }
}

static mt_orders orders_for(const mt_request *request)
{
    mt_orders orders = {.greedy_bytes = request->account.orders.greedy_bytes,
                        .profile = request->account.orders.profile};
    orders.profile.is_traced = request->progress.is_tracing;
    if (orders.profile.interval) {
        orders.profile.interval = mt_max(orders.profile.interval, MT_FINEST_AGENT_INTERVAL);
    }
    uint64_t backend = (uint64_t)MT_LOAD(request->progress.destination->backend) - 1;
    mt_inspected_pool *pool =
        backend < MT_BACKENDS ? &mt_shared->inspections->pools[backend] : NULL;
    orders.lacks_inspections = !orders.greedy_bytes || mt_pool_inspections_fail(pool);
    if (orders.greedy_bytes) {
        orders.inspection =
            mt_inspection_order(&mt_shared->header->inspection_turn, pool, request->progress.start);
    }
    if (orders.greedy_bytes && mt_has_suspects(mt_shared)) {
        mt_suspects_find_orders(mt_shared, MT_IN_BACKEND, request->record.key.vhost,
                                &request->record, request->progress.start, &orders);
    }
    return orders;
}

/* A secret that is never 0, or 0 if the kernel has none. One call serves several tickets. */
static uint64_t draw_proof(mt_request *request)
{
    if (!request->proof_count) {
        if (getrandom(request->proofs, sizeof request->proofs, GRND_NONBLOCK) !=
            sizeof request->proofs) {
            return 0;
        }
        request->proof_count = MT_COUNT_OF(request->proofs);
    }
    return request->proofs[--request->proof_count] | 1;
}

static void name_route(mt_ticket_place *place, const mt_request *request, const request_rec *r)
{
    const mt_progress *progress = &request->progress;
    const mt_table *table = &mt_shared->table;
    mt_period now = mt_segment_period(mt_shared, progress->start);
    place->key = request->record.key;
    place->hashes = mt_table_hashes(table, &place->key, progress->may_fold, now);
    place->hashes.stem = progress->is_name_fixed ? 0 : place->hashes.stem;
    if (progress->known) {
        mt_route_key known = place->key;
        mt_route_rename(known.route, progress->known->name);
        place->hashes.known = mt_table_hashes(table, &known, false, now).exact;
        apr_cpystrn(place->known_name, progress->known->name, sizeof place->known_name);
        place->known_folder_length = progress->known->folder_length;
    }
    place->may_be_renamed = mt_scope_of(r)->route || mt_is_on(r, MT_APP_REPORTS);
}

MT_WARM const char *mt_request_take_ticket(mt_request *request, request_rec *r)
{
    mt_progress *progress = &request->progress;
    mt_destinations *destinations = &mt_shared->backends->destinations;
    const mt_record *record = &request->record;
    uint64_t proof;
    mt_request_drop_ticket(request);
    if (!mt_agents_socket_path() || !mt_name_early(request, r) || !(proof = draw_proof(request)) ||
        !(progress->ticket = mt_ticket_reserve(mt_shared->tickets, proof, mt_self.pid))) {
        return NULL;
    }
    mt_ticket_place *place = progress->ticket;
    name_route(place, request, r);
    mt_ticket ticket = {.id = place->id, .route = place->hashes};
    apr_time_t now = mt_global.retire_bytes ? apr_time_now() : 0;
    ticket.retire_bytes = mt_global.retire_bytes;
    ticket.has_permit =
        now && mt_backend_take_permit(mt_shared->backends, progress->destination, now);
    place->permit_time = ticket.has_permit ? now : 0;
    ticket.orders = orders_for(request);
    place->destination = progress->destination - destinations->places;
    place->agents_heard = MT_LOAD(
        destinations->agents_heard[(uint64_t)MT_LOAD(progress->destination->way) % MT_WAYS]);
    place->greedy_bytes = progress->greedy_bytes;
    place->is_diagnosed = ticket.orders.greedy_bytes > 0;
    place->script_time = 0;
    apr_cpystrn(place->url, record->url, sizeof place->url);
    mt_ticket_issue(mt_shared->tickets, place);

    char *text = apr_palloc(r->pool, MT_TICKET_TEXT_SIZE);
    mt_ticket_write(&ticket, text);
    return text;
}

MT_WARM mt_placing mt_request_pin_likely_row(mt_request *request, const mt_row_priority *priority)
{
    const mt_table *table = &mt_shared->table;
    const mt_progress *progress = &request->progress;
    mt_row_id id;
    if (progress->is_name_fixed || request->record.status == HTTP_NOT_FOUND ||
        !mt_alias_find(mt_shared->tickets, progress->ticket, &id) ||
        !mt_table_pin_again(table, id)) {
        /* A row under its path would stay empty if the agent names the route. */
        bool needs_row = progress->is_name_fixed || progress->keeps_trace ||
                         request->account.orders.profile.memory_reasons & MT_PROFILE_ALWAYS ||
                         MT_LOAD(request->gauges.present);
        mt_route_key key = request->record.key;
        id = needs_row ? mt_table_pin(table, &key, priority,
                                      mt_segment_period(mt_shared, request->record.time))
                       : (mt_row_id){MT_OTHER_ROW, 0};
    }
    return (mt_placing){.id = id, .row = &table->rows[id.row]};
}

MT_WARM void mt_request_park(mt_request *request)
{
    mt_progress *progress = &request->progress;
    mt_parked *parked = &progress->ticket->parked;
    parked->record = request->record;
    parked->may_fold = progress->may_fold;
    parked->is_renamed = progress->is_name_fixed || progress->own_route;
    parked->php_error.line = 0;
    if (progress->php_error) {
        parked->php_error = *progress->php_error;
    }
    mt_ticket_park(mt_shared->tickets, progress->ticket);
    progress->ticket = NULL;
    mt_wake_collector();
}

void mt_tickets_count_overdue(void)
{
    mt_tickets *all = mt_shared->tickets;
    apr_time_t now = apr_time_now();
    for (int i = 0; i < mt_tickets_used(all); i++) {
        const mt_ticket_place *place = &all->places[i];
        mt_ticket_place own;
        if (mt_ticket_is_parked(all, place) && !mt_ticket_is_claimed(place) &&
            mt_ticket_wait(place, now) > OVERDUE_AFTER && mt_ticket_take(all, place, &own)) {
            mt_record *record = &own.parked.record;
            mt_row_priority priority = {record->greedy ? mt_need_bytes(record->values) : 0, 0,
                                        own.parked.may_fold};
            mt_table_unpin(&mt_shared->table, mt_segment_record(mt_shared, record, &priority).id);
            mt_logs_add(record);
        }
    }
}
