/* Decides when a request that went out with a ticket is counted. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_COUNTING_H
#define MEMTRACK_COLLECTOR_BACKENDS_COUNTING_H

#include "collector/duty.h"

/* If httpd has finished the request, counts it now, with or without the agent's record. */
void mt_count(const mt_collector *collector, mt_ticket_place *ticket);

/* Counts the requests whose record has arrived or is overdue. `has_read_all` says that every
 * message sent before this round has been read. */
void mt_count_finished(const mt_collector *collector, bool has_read_all);

/* When httpd stops. */
void mt_count_all(const mt_collector *collector);

/* Stops waiting for this worker's records, for every ticket that it has claimed but `except`. */
void mt_give_up_on(const mt_collector *collector, const mt_worker *worker,
                   const mt_ticket_place *except);

/* Removes the request from its worker's list of running requests. */
void mt_unlist(const mt_collector *collector, mt_ticket_place *ticket);

/* The same for each request whose ticket a child has freed, as when a balancer failed over to
 * another member. Its record will be refused. */
void mt_unlist_dropped(const mt_collector *collector);

/* Frees the tickets of children that died. */
void mt_free_orphaned_tickets(const mt_collector *collector);

#endif
