/* Decides when a request that went out with a ticket is counted. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_COUNTING_H
#define MEMTRACK_COLLECTOR_BACKENDS_COUNTING_H

#include "collector/duty.h"

/* Counts it now with what is known, if httpd has finished it. */
void mt_count(const mt_collector *collector, mt_ticket_place *ticket);

/* Counts those for which nothing more is to be expected. `has_read_all`: every message that was
 * sent before this round has been taken. */
void mt_count_finished(const mt_collector *collector, bool has_read_all);

/* When httpd stops. */
void mt_count_all(const mt_collector *collector);

/* Expects no record from this worker for the tickets that it has claimed, but for `except`. */
void mt_give_up_on(const mt_collector *collector, const mt_worker *worker,
                   const mt_ticket_place *except);

/* Takes it off its worker's list of running requests. */
void mt_unlist(const mt_collector *collector, mt_ticket_place *ticket);

/* Does so with each request whose ticket a child has dropped, as when a balancer turned to another
 * member. Its record will be refused. */
void mt_unlist_dropped(const mt_collector *collector);

/* Frees the tickets of children that died. */
void mt_free_orphaned_tickets(const mt_collector *collector);

#endif
