#include "account/kept_routes.h"

#include <stdlib.h>

typedef struct {
    uint32_t epoch;
    int listed; /* its holding, or 0 if it is summed with the unlisted */
    int64_t age;
    mt_holder holder;
    mt_growth growth;
} keeper;

struct mt_keepers {
    mt_ledger *ledger;
    mt_holding *holdings;
    keeper *listed[MT_HOLDINGS];
    keeper rows[];
};

mt_keepers *mt_keepers_create(mt_ledger *ledger, uint32_t rows, mt_holding *holdings)
{
    mt_keepers *keepers = calloc(1, sizeof *keepers + rows * sizeof(keeper));
    if (keepers) {
        keepers->ledger = ledger;
        keepers->holdings = holdings;
    }
    return keepers;
}

static void list_at(mt_keepers *keepers, keeper *route, int place)
{
    mt_holder_set_mirror(&route->holder, keepers->holdings[place].bytes);
    keepers->listed[route->listed] = NULL;
    keepers->listed[place] = route;
    route->listed = place;
}

static int64_t listed_bytes(const mt_keepers *keepers, int place)
{
    return keepers->listed[place] ? mt_holder_bytes(&keepers->listed[place]->holder) : -1;
}

/* Gives the route the holding of the smallest keeper, if it keeps more. */
static void promote(mt_keepers *keepers, keeper *route)
{
    int place = 1;
    for (int i = 2; i < MT_HOLDINGS; i++) {
        place = listed_bytes(keepers, i) < listed_bytes(keepers, place) ? i : place;
    }
    if (listed_bytes(keepers, place) >= mt_holder_bytes(&route->holder)) {
        list_at(keepers, route, 0);
        return;
    }
    if (keepers->listed[place]) {
        list_at(keepers, keepers->listed[place], 0);
    }
    mt_row_id owner = {(uint32_t)(route - keepers->rows), route->epoch};
    MT_STORE(keepers->holdings[place].owner, owner);
    list_at(keepers, route, place);
}

MT_HOT static void receive(mt_keepers *keepers, keeper *route, mt_holder *from)
{
    bool has_bytes = mt_holder_bytes(from) != 0;
    mt_ledger_transfer(keepers->ledger, from, &route->holder);
    if (has_bytes && !route->listed) {
        promote(keepers, route);
    }
}

/* What the row's former tenant keeps goes to "(other)", as its totals did. */
static keeper *keeper_of(mt_keepers *keepers, mt_row_id id)
{
    keeper *route = &keepers->rows[id.row], *other = &keepers->rows[MT_OTHER_ROW];
    if (id.row == MT_OTHER_ROW || id.epoch < route->epoch) {
        return other;
    }
    if (id.epoch > route->epoch) {
        receive(keepers, other, &route->holder);
        keepers->listed[route->listed] = NULL;
        *route = (keeper){.epoch = id.epoch};
    }
    return route;
}

MT_HOT int64_t mt_keepers_take(mt_keepers *keepers, mt_holder *request, mt_row_id id,
                               mt_growth_state *shared, int64_t route_requests, int64_t time,
                               int64_t connections)
{
    pthread_mutex_lock(&keepers->ledger->lock);
    keeper *route = keeper_of(keepers, id);
    receive(keepers, route, request);
    mt_growth_step step = {++route->age, route_requests, mt_holder_bytes(&route->holder), time,
                           connections};
    if (step.kept_bytes || route->growth.top_bytes) {
        mt_growth_update(&route->growth, shared, &step);
    }
    if (route->listed) {
        mt_holding *holding = &keepers->holdings[route->listed];
        const mt_anchor *anchor = &route->growth.older;
        MT_STORE(holding->rise_bytes, step.kept_bytes - anchor->kept_bytes);
        MT_STORE(holding->run_requests, step.age - anchor->age);
        MT_STORE(holding->run_start, anchor->time);
    }
    pthread_mutex_unlock(&keepers->ledger->lock);
    return step.kept_bytes;
}
