#include "account/kept_routes.h"

#include <stdlib.h>

typedef struct {
    uint32_t epoch;
    int listed; /* its share, or 0 if it is summed with the unlisted */
    int64_t age;
    mt_owner owner;
    mt_growth growth;
} kept_route;

struct mt_kept_routes {
    mt_ledger *ledger;
    mt_route_share *shares;
    kept_route *listed[MT_ROUTE_SHARES];
    kept_route rows[];
};

mt_kept_routes *mt_kept_routes_create(mt_ledger *ledger, uint32_t rows, mt_route_share *shares)
{
    mt_kept_routes *routes = calloc(1, sizeof *routes + rows * sizeof(kept_route));
    if (routes) {
        routes->ledger = ledger;
        routes->shares = shares;
    }
    return routes;
}

static void list_at(mt_kept_routes *routes, kept_route *route, int place)
{
    mt_owner_set_mirror(&route->owner, routes->shares[place].bytes);
    routes->listed[route->listed] = NULL;
    routes->listed[place] = route;
    route->listed = place;
}

static int64_t listed_bytes(const mt_kept_routes *routes, int place)
{
    return routes->listed[place] ? mt_owner_bytes(&routes->listed[place]->owner) : -1;
}

/* Gives the route the share of the smallest that is listed, if it keeps more. */
static void promote(mt_kept_routes *routes, kept_route *route)
{
    int place = 1;
    for (int i = 2; i < MT_ROUTE_SHARES; i++) {
        place = listed_bytes(routes, i) < listed_bytes(routes, place) ? i : place;
    }
    if (listed_bytes(routes, place) >= mt_owner_bytes(&route->owner)) {
        list_at(routes, route, 0);
        return;
    }
    if (routes->listed[place]) {
        list_at(routes, routes->listed[place], 0);
    }
    mt_row_id id = {(uint32_t)(route - routes->rows), route->epoch};
    MT_STORE(routes->shares[place].route, id);
    list_at(routes, route, place);
}

MT_HOT static void receive(mt_kept_routes *routes, kept_route *route, mt_owner *from)
{
    bool has_bytes = mt_owner_bytes(from) != 0;
    mt_ledger_transfer(routes->ledger, from, &route->owner);
    if (has_bytes && !route->listed) {
        promote(routes, route);
    }
}

/* What the row's former tenant keeps goes to "(other)", as its totals did. */
static kept_route *route_at(mt_kept_routes *routes, mt_row_id id)
{
    kept_route *route = &routes->rows[id.row], *other = &routes->rows[MT_OTHER_ROW];
    if (id.row == MT_OTHER_ROW || id.epoch < route->epoch) {
        return other;
    }
    if (id.epoch > route->epoch) {
        receive(routes, other, &route->owner);
        routes->listed[route->listed] = NULL;
        *route = (kept_route){.epoch = id.epoch};
    }
    return route;
}

MT_HOT int64_t mt_kept_routes_take(mt_kept_routes *routes, mt_owner *request, mt_row_id id,
                                   mt_growth_state *shared, int64_t route_requests, int64_t time,
                                   int64_t connections)
{
    pthread_mutex_lock(&routes->ledger->lock);
    kept_route *route = route_at(routes, id);
    receive(routes, route, request);
    mt_growth_step step = {++route->age, route_requests, mt_owner_bytes(&route->owner), time,
                           connections};
    if (step.kept_bytes || route->growth.top_bytes) {
        mt_growth_update(&route->growth, shared, &step);
    }
    if (route->listed) {
        mt_route_share *share = &routes->shares[route->listed];
        const mt_anchor *anchor = &route->growth.older;
        MT_STORE(share->rise_bytes, step.kept_bytes - anchor->kept_bytes);
        MT_STORE(share->run_requests, step.age - anchor->age);
        MT_STORE(share->run_start, anchor->time);
    }
    pthread_mutex_unlock(&routes->ledger->lock);
    return step.kept_bytes;
}
