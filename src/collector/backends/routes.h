/* Which route a backend's request belongs to. A worker cannot see the table, so it numbers its
 * routes in local rows. Each record tells the collector which row of the table a local row maps to,
 * and the worker's later messages are translated by that map. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_ROUTES_H
#define MEMTRACK_COLLECTOR_BACKENDS_ROUTES_H

#include "collector/duty.h"

/* For a ticket that has its answer: resolves its `key` and `route`, once. `worker` is NULL if that
 * has gone. `parked` is httpd's side, or NULL if httpd has not finished. */
void mt_route_settle(const mt_collector *collector, mt_worker *worker, mt_ticket_place *ticket,
                     const mt_parked *parked);

/* Maps a worker's local mt_row_number to the table's row. It is "(other)" unless one of that
 * worker's tickets has resolved to the row, so no worker can write to another's route. */
mt_row_id mt_worker_route(const mt_worker *worker, uint64_t number);

/* These store what a worker sends about its routes. The caller has checked all indexes. */
void mt_worker_take_balances(const mt_collector *collector, mt_worker *worker,
                             const mt_wire_record *record);
void mt_worker_take_sample(const mt_collector *collector, const mt_worker *worker,
                           mt_sample *sample);

#endif
