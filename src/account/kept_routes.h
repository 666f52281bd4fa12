/* What each route keeps in this child. A request's ledger entries pass to its route when it ends,
 * since only then is the route known. */
#ifndef MEMTRACK_ACCOUNT_KEPT_ROUTES_H
#define MEMTRACK_ACCOUNT_KEPT_ROUTES_H

#include "growth/rule.h"
#include "account/ledger.h"

typedef struct mt_kept_routes mt_kept_routes;

/* For rows 0 to `rows` - 1, publishing to MT_ROUTE_SHARES zeroed shares. NULL without memory. */
mt_kept_routes *mt_kept_routes_create(mt_ledger *ledger, uint32_t rows, mt_route_share *shares);

/* A request of the route has ended. Takes over what it still holds, applies the growth rule and
 * returns what this child now keeps for the route. Any thread; takes the ledger's lock. */
int64_t mt_kept_routes_take(mt_kept_routes *routes, mt_owner *request, mt_row_id id,
                            mt_growth_state *shared, int64_t route_requests, int64_t time,
                            int64_t connections);

#endif
