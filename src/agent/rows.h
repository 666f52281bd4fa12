/* What each route keeps in a worker that cannot see the table. The worker has rows of its own, and
 * each record tells the collector which route one of them stands for. Any thread, between
 * mt_enter and mt_leave. */
#ifndef MEMTRACK_AGENT_ROWS_H
#define MEMTRACK_AGENT_ROWS_H

#include "account/account.h"
#include "base/wire.h"

/* Once in each worker, after the core has started. False without memory. */
bool mt_rows_start(void);

/* Ends a request in the row of its route, and sends its record and then its samples. The record
 * has all but what it says about rows. */
void mt_rows_end(mt_account *account, const mt_route_hashes *hashes, mt_wire_record *record);

/* The collector may have missed something, so every balance goes to it again. */
void mt_rows_resend(void);

#endif
