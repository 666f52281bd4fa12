/* Which route a backend's request belongs to. A worker cannot see the table, so it has rows of its
 * own. Each record settles which row of the table one of those stands for, and whatever the worker
 * sends afterwards can be placed at once. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_ROUTES_H
#define MEMTRACK_COLLECTOR_BACKENDS_ROUTES_H

#include "collector/duty.h"

/* For a ticket that has its answer: sets its `key` and `route`, unless they are settled. `worker`
 * is NULL if that has gone. `parked` is httpd's side, or NULL if httpd has not finished. */
void mt_route_settle(const mt_collector *collector, mt_worker *worker, mt_ticket_place *ticket,
                     const mt_parked *parked);

/* The table's row for a route number of the worker's own, which is an mt_row_number. It is
 * "(other)" unless a ticket has led there, so no worker can name another's route. */
mt_row_id mt_worker_route(const mt_worker *worker, uint64_t number);

/* These take what a worker says of its routes. All indexes are in bounds. */
void mt_worker_take_shares(const mt_collector *collector, mt_worker *worker,
                           const mt_wire_record *record);
void mt_worker_take_sample(const mt_collector *collector, const mt_worker *worker,
                           mt_sample *sample);

#endif
