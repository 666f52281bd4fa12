/* What each route keeps in this child. A request's ledger entries pass to its route when it ends,
 * since only then is the route known. */
#ifndef MEMTRACK_ACCOUNT_KEPT_ROUTES_H
#define MEMTRACK_ACCOUNT_KEPT_ROUTES_H

#include "account/account.h"
#include "growth/track.h"

typedef struct mt_kept_routes mt_kept_routes;

/* For rows 0 to `rows` - 1, publishing to MT_ROUTE_BALANCES zeroed balances. NULL without
 * memory. */
mt_kept_routes *mt_kept_routes_create(mt_ledger *ledger, uint32_t rows, mt_route_balance *balances);

/* A request of the route has ended: takes over what it still holds. `connections` are those open
 * in the worker, or 0. Any thread. It takes the ledger's lock, unless neither the request nor the
 * route keeps anything. */
mt_kept_status mt_kept_routes_take(mt_kept_routes *routes, mt_account *request, mt_row_id id,
                                   int64_t connections);

/* Call these before and after an interpreter is thrown away in a process that lives on. What it had
 * leaked was no garbage, so a route that loses most of its bytes counts as in a new worker. */
void mt_kept_routes_interpreter_ends(void);
void mt_kept_routes_interpreter_ended(void);

#endif
