#include "collector/backends/counting.h"

#include "collector/backends/joining.h"
#include "collector/backends/workers.h"
#include "collector/logs.h"

/* How long after httpd's end a record is waited for. */
enum {
    UNCLAIMED_SECONDS = 1, /* an agent sends it as soon as the body has gone out */
    CLAIMED_SECONDS = 60,
    /* Work after fastcgi_finish_request() can be long. A single-threaded worker can be waited for,
     * since its next request reveals a lost record. */
    SOLE_THREAD_SECONDS = 6 * 3600
};

static mt_destination *destination_of(const mt_collector *collector, const mt_ticket_place *ticket)
{
    return &collector->segment->backends->destinations
                .places[(uint64_t)ticket->destination % MT_DESTINATIONS];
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

/* Marks the destination as having no agent, after an unanswered ticket. An error status does not
 * count: it can come from httpd, or from a server that never ran the application. */
static void note_silence(const mt_collector *collector, const mt_ticket_place *ticket)
{
    enum { FIRST_ERROR_STATUS = 400 };
    mt_destination *destination = destination_of(collector, ticket);
    if (ticket->parked.record.status < FIRST_ERROR_STATUS &&
        !has_agent_now(collector, destination)) {
        uint64_t backend = (uint64_t)atomic_exchange(&destination->backend, 0) - 1;
        if (backend < MT_BACKENDS) {
            collector->segment->backends->places[backend].key.has_agent = false;
        }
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
    mt_join(collector, &own);
    if (!mt_ticket_is_claimed(&own)) {
        note_silence(collector, &own);
    }
    mt_logs_write(collector, &own.parked.record);
}

static bool is_finished(const mt_collector *collector, const mt_ticket_place *ticket,
                        bool has_read_all)
{
    apr_interval_time_t wait = mt_ticket_wait(ticket, collector->now);
    const mt_worker *worker = mt_worker_of_ticket(collector, ticket);
    if (mt_ticket_is_claimed(ticket)) {
        return !worker || ticket->has_answer ||
               wait >
                   apr_time_from_sec(worker->threads == 1 ? SOLE_THREAD_SECONDS : CLAIMED_SECONDS);
    }
    /* If no agent has ever connected, there is nothing to wait for: a new one claims its first
     * ticket before it sends the response. */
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
}

void mt_count_all(const mt_collector *collector)
{
    EACH_TICKET (ticket, collector->segment->tickets) {
        mt_count(collector, ticket);
    }
}

void mt_unlist(const mt_collector *collector, mt_ticket_place *ticket)
{
    const mt_worker *worker = mt_worker_of_ticket(collector, ticket);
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
        if (ticket != except && mt_worker_of_ticket(collector, ticket) == worker &&
            !ticket->has_answer) {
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
            (pid <= 0 || pid > INT_MAX || mt_process_has_exited(pid)) &&
            mt_ticket_is_issued(all, ticket) && ticket->child_pid == pid) {
            mt_unlist(collector, ticket);
            mt_ticket_free(all, ticket);
        }
    }
}

void mt_unlist_dropped(const mt_collector *collector)
{
    _Static_assert(MT_RUNNING_PER_WORKER <= CHAR_BIT, "a worker's places fit in a byte");
    mt_backends *backends = collector->segment->backends;
    mt_tickets *all = collector->segment->tickets;
    uint8_t in_use[MT_WORKERS] = {0};
    EACH_TICKET (ticket, all) {
        const mt_worker *worker = mt_worker_of_ticket(collector, ticket);
        uint64_t place = (uint64_t)ticket->running;
        if (worker && place < MT_RUNNING_PER_WORKER && mt_ticket_find(all, ticket->id)) {
            in_use[worker - backends->workers] |= 1u << place;
        }
    }
    MT_EACH_WORKER (worker, backends) {
        for (int place = 0; place < MT_RUNNING_PER_WORKER; place++) {
            if (!(in_use[worker - backends->workers] >> place & 1)) {
                atomic_store(&mt_worker_slot(backends, worker)->running[place].start, 0);
            }
        }
    }
}
