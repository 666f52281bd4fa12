#include "collector/backends/intake.h"

#include <stdlib.h>
#include <string.h>

#include "collector/backends/counting.h"
#include "collector/backends/deaths.h"
#include "collector/backends/routes.h"
#include "collector/backends/workers.h"
#include "collector/inspections.h"

#define SIZE_WITH(body) (offsetof(mt_wire_message, body) + sizeof(((mt_wire_message *)0)->body))

static void set_size(mt_child_slot *slot, mt_process_size size)
{
    if (size.anon_bytes > 0 && size.rss_bytes > 0 && size.vsize_bytes > 0) {
        mt_child_set_size(slot, (mt_process_size){mt_shared_number(size.rss_bytes),
                                                  mt_shared_number(size.anon_bytes),
                                                  mt_shared_number(size.vsize_bytes)});
    }
}

static bool take_hello(const mt_collector *collector, mt_agent *agent, mt_wire_hello *hello)
{
    if (agent->worker || !hello->worker || !*hello->kind || hello->way >= MT_WAYS) {
        return false;
    }
    hello->name[sizeof hello->name - 1] = hello->kind[sizeof hello->kind - 1] = '\0';
    agent->worker = mt_worker_greet(collector, hello, agent->pid, agent->user);
    agent->worker_id = hello->worker;
    return agent->worker || hello->has_declined;
}

/* Binds the ticket to this worker. NULL if it is invalid, another worker's, or answered already. */
static mt_ticket_place *claim(const mt_collector *collector, const mt_agent *agent, mt_ticket_id id)
{
    mt_backends *all = collector->segment->backends;
    mt_ticket_place *ticket = mt_ticket_find(collector->segment->tickets, id);
    if (!ticket || mt_ticket_is_claimed(ticket)) {
        return ticket && ticket->worker_id == agent->worker_id && !ticket->has_answer ? ticket
                                                                                      : NULL;
    }
    ticket->worker = agent->worker - all->workers;
    ticket->backend = mt_worker_backend(all, agent->worker) - all->places;
    ticket->worker_id = agent->worker_id;
    ticket->release = agent->worker->release;
    ticket->worker_pid =
        mt_max(mt_min(MT_LOAD(mt_worker_slot(all, agent->worker)->pid), INT_MAX), 1);
    ticket->reached_bytes = 0;
    ticket->running = -1;
    ticket->has_answer = ticket->is_settled = false;
    atomic_store(&ticket->claimed, id.proof);
    MT_STORE(all->destinations.places[(uint64_t)ticket->destination % MT_DESTINATIONS].backend,
             ticket->backend + 1);
    return ticket;
}

static void list_as_running(mt_child_slot *slot, mt_ticket_place *ticket, apr_time_t start)
{
    for (int i = 0; i < MT_RUNNING_PER_WORKER; i++) {
        mt_running_slot *running = &slot->running[i];
        if (!MT_LOAD(running->start)) {
            memcpy(running->method, ticket->key.method, sizeof running->method);
            memcpy(running->url, ticket->url, sizeof running->url);
            MT_STORE(running->bytes, 0);
            atomic_store(&running->start, start);
            ticket->running = i;
            return;
        }
    }
}

/* A single-threaded worker that is on a new request has finished all earlier ones. If any is still
 * listed as running, its record was lost. */
static void give_up_on_earlier(const mt_collector *collector, const mt_worker *worker,
                               const mt_ticket_place *ticket)
{
    const mt_child_slot *slot = mt_worker_slot(collector->segment->backends, worker);
    for (int i = 0; worker->threads == 1 && i < MT_RUNNING_PER_WORKER; i++) {
        if (i != ticket->running && MT_LOAD(slot->running[i].start)) {
            mt_give_up_on(collector, worker, ticket);
            return;
        }
    }
}

static bool take_running(const mt_collector *collector, const mt_agent *agent,
                         const mt_wire_message *message)
{
    const mt_wire_running *running = &message->running;
    mt_child_slot *slot = mt_worker_slot(collector->segment->backends, agent->worker);
    mt_ticket_place *ticket = claim(collector, agent, running->ticket);
    if (!ticket) {
        return false;
    }
    if (running->is_closed) {
        agent->worker->threads = 0; /* it works on after the response, so requests may overlap */
    }
    if (ticket->running < 0) {
        give_up_on_earlier(collector, agent->worker, ticket);
        list_as_running(slot, ticket, mt_max(mt_min(running->start, collector->now), 1));
    }
    uint64_t place = (uint64_t)ticket->running;
    ticket->reached_bytes = mt_max(mt_shared_number(running->bytes), 0);
    if (place < MT_RUNNING_PER_WORKER) {
        mt_running_grow(&slot->running[place], ticket->reached_bytes, message->head.size.anon_bytes,
                        collector->now);
    }
    return true;
}

static bool is_sound_record(const mt_wire_record *record, size_t size)
{
    bool is_sound = size >= mt_wire_record_size(0) && record->balance_count <= MT_WIRE_BALANCES &&
                    size == mt_wire_record_size(record->balance_count) &&
                    record->row.row < MT_WIRE_ROWS && record->row.epoch;
    for (uint32_t i = 0; is_sound && i < record->balance_count; i++) {
        is_sound = (uint64_t)record->balances[i].place < MT_ROUTE_BALANCES;
    }
    return is_sound;
}

static bool take_record(const mt_collector *collector, mt_agent *agent, mt_wire_message *message,
                        size_t size)
{
    mt_wire_record *record = &message->record;
    mt_ticket_place *ticket =
        is_sound_record(record, size) ? claim(collector, agent, record->ticket) : NULL;
    if (!ticket) {
        return false;
    }
    give_up_on_earlier(collector, agent->worker, ticket);
    memcpy(&ticket->answer, record, offsetof(mt_wire_record, balances));
    ticket->answer_size = message->head.size;
    ticket->has_answer = true;
    if (!ticket->may_be_renamed) {
        mt_route_settle(collector, agent->worker, ticket, NULL);
    }
    else if (record->flags & MT_WIRE_SAMPLED) {
        agent->unsettled = record->ticket;
    }
    mt_worker_take_record(collector, agent->worker, record, ticket->permit_time);
    mt_unlist(collector, ticket);
    mt_count(collector, ticket);
    return true;
}

static bool take(const mt_collector *collector, mt_agent *agent, mt_wire_message *message,
                 size_t size)
{
    if (message->head.type == MT_WIRE_HELLO) {
        return size == SIZE_WITH(hello) && take_hello(collector, agent, &message->hello);
    }
    if (message->head.type == MT_WIRE_DISMISSAL && size == SIZE_WITH(dismissal) && !agent->worker) {
        mt_deaths_take_dismissal(collector, &message->dismissal, agent->pid);
        agent->is_master = true;
        return true;
    }
    switch (agent->worker ? message->head.type : 0) {
    case MT_WIRE_RUNNING:
        return size == SIZE_WITH(running) && take_running(collector, agent, message);
    case MT_WIRE_RECORD:
        return take_record(collector, agent, message, size);
    case MT_WIRE_SAMPLE:
        if (!mt_sample_is_sound(&message->sample, size - offsetof(mt_wire_message, sample))) {
            return false;
        }
        mt_worker_take_sample(collector, agent->worker, &message->sample);
        return true;
    case MT_WIRE_INSPECTION:
        if (!mt_inspection_part_is_sound(&message->inspection,
                                         size - offsetof(mt_wire_message, inspection))) {
            return false;
        }
        mt_inspection_take(collector, &message->inspection, agent->worker);
        return true;
    case MT_WIRE_GOODBYE:
        mt_worker_remove(collector->segment->backends, agent->worker, collector->now);
        agent->worker = NULL;
        return true;
    default:
        return false;
    }
}

/* Drops the pointer if the worker's entry has since been freed or reused. */
static void check_worker(mt_agent *agent)
{
    if (agent->worker && agent->worker->id != agent->worker_id) {
        agent->worker = NULL;
    }
}

bool mt_agent_receive(const mt_collector *collector, mt_agent *agent, mt_wire_message *message,
                      size_t size)
{
    mt_backends *all = collector->segment->backends;
    bool is_ours = size >= sizeof message->head && message->head.magic == MT_WIRE_MAGIC;
    bool is_current = is_ours && message->head.version == MT_WIRE_VERSION;
    agent->has_spoken = true;
    check_worker(agent);
    if (is_ours && !is_current) {
        MT_STORE(all->other_version_time, apr_time_sec(collector->now));
    }
    if (!is_current || size > sizeof *message || !take(collector, agent, message, size)) {
        MT_ADD(all->refused, 1);
    }
    else if (agent->worker) {
        agent->worker->heard_time = apr_time_sec(collector->now);
        set_size(mt_worker_slot(all, agent->worker), message->head.size);
        mt_worker_raise_marks(all, agent->worker, &message->head.marks, collector->now);
    }
    return agent->worker || agent->is_master;
}

bool mt_agent_must_wait(const mt_collector *collector, mt_agent *agent)
{
    const apr_interval_time_t longest = APR_USEC_PER_SEC / 2;
    mt_tickets *all = collector->segment->tickets;
    mt_ticket_place *ticket = mt_ticket_find(all, agent->unsettled);
    if (ticket && mt_ticket_is_parked(all, ticket)) {
        mt_count(collector, ticket);
    }
    else if (ticket) {
        agent->waiting_since = agent->waiting_since ? agent->waiting_since : collector->now;
        if (!agent->is_dismissed && llabs(collector->now - agent->waiting_since) < longest) {
            return true;
        }
        mt_route_settle(collector, mt_worker_of_ticket(collector, ticket), ticket, NULL);
    }
    agent->unsettled = (mt_ticket_id){0};
    return false;
}

void mt_agent_leave(const mt_collector *collector, mt_agent *agent)
{
    mt_backends *all = collector->segment->backends;
    check_worker(agent);
    if (!agent->has_spoken) {
        /* `memtrack run` connects and closes at once, so that its server's first request gets a
         * ticket. */
        MT_ADD(all->destinations.agents_heard[MT_BY_HTTP], 1);
    }
    if (agent->worker && mt_worker_disconnect(collector, agent->worker) && !agent->is_dismissed) {
        mt_deaths_note_end(collector, agent->worker);
    }
    agent->worker = NULL;
}
