#include "account/kept_routes.h"

#include <stdlib.h>

#include "account/garbage.h"
#include "base/process.h"
#include "base/words.h"

typedef struct {
    /* The fast path: requests that keep nothing only increment `age`, without the lock, up to
     * `unwatched_until`. An increment lost in a race does no harm. */
    mt_word age, unwatched_until;
    _Atomic uint32_t epoch;
    int listed; /* the index of its balance, or 0 if it is summed with the unlisted */
    _Atomic bool is_contradicted;
    mt_owner owner;
    mt_garbage_record garbage;
    mt_growth_track track;
    int64_t interpreters_ended; /* by its last reading */
} kept_route;

struct mt_kept_routes {
    mt_ledger *ledger;
    mt_route_balance *balances;
    /* The process's private writable mappings, at the first and the latest reading; 0 before. */
    int64_t first_data_bytes, data_bytes;
    int64_t least_untouched_bytes; /* threads' stacks, mostly */
    /* The sum of all unlisted routes, tracked as one route. Their start-up and garbage are exempt,
     * and are subtracted from it. */
    mt_growth_track spread;
    int64_t exempt_bytes;
    kept_route *listed[MT_ROUTE_BALANCES];
    kept_route rows[];
};

static struct {
    mt_word ending, ended;
} interpreters;

void mt_kept_routes_interpreter_ends(void)
{
    MT_ADD(interpreters.ending, 1);
}

void mt_kept_routes_interpreter_ended(void)
{
    MT_ADD(interpreters.ended, 1);
}

mt_kept_routes *mt_kept_routes_create(mt_ledger *ledger, uint32_t rows, mt_route_balance *balances)
{
    mt_kept_routes *routes = calloc(1, sizeof *routes + rows * sizeof(kept_route));
    if (routes) {
        routes->ledger = ledger;
        routes->balances = balances;
    }
    return routes;
}

static void list_at(mt_kept_routes *routes, kept_route *route, int place)
{
    mt_owner_set_mirror(&route->owner, routes->balances[place].bytes);
    routes->listed[route->listed] = NULL;
    routes->listed[place] = route;
    route->listed = place;
}

static int64_t listed_bytes(const mt_kept_routes *routes, int place)
{
    return routes->listed[place] ? mt_owner_bytes(&routes->listed[place]->owner) : -1;
}

/* Gives the route the place of the smallest listed route, if it keeps more. */
static void promote(mt_kept_routes *routes, kept_route *route)
{
    int place = 1;
    for (int i = 2; i < MT_ROUTE_BALANCES; i++) {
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
    MT_STORE(routes->balances[place].route, id);
    list_at(routes, route, place);
}

static void receive(mt_kept_routes *routes, kept_route *route, mt_owner *from)
{
    bool has_bytes = mt_owner_bytes(from) != 0;
    mt_garbage_inherit(&route->garbage, from);
    mt_ledger_transfer(routes->ledger, from, &route->owner);
    if (has_bytes && !route->listed) {
        promote(routes, route);
    }
}

static void restart_track(kept_route *route)
{
    route->track = (mt_growth_track){0};
    MT_STORE(route->age, 0);
}

/* If the row has been reused, what its former route keeps goes to "(other)", as its totals did. */
static kept_route *route_at(mt_kept_routes *routes, mt_row_id id)
{
    kept_route *route = &routes->rows[id.row], *other = &routes->rows[MT_OTHER_ROW];
    if (id.row == MT_OTHER_ROW || id.epoch < route->epoch) {
        return other;
    }
    if (id.epoch > route->epoch) {
        receive(routes, other, &route->owner);
        MT_STORE(other->unwatched_until, 0);
        routes->listed[route->listed] = NULL;
        route->listed = 0;
        route->is_contradicted = false;
        route->owner = (mt_owner){0};
        route->garbage = (mt_garbage_record){0};
        restart_track(route);
        MT_STORE(route->unwatched_until, 0);
        MT_STORE(route->epoch, id.epoch);
    }
    return route;
}

/* An upper bound on a route's heap, to catch frees that no probe sees: the process's private
 * mappings, less the part that has always been untouched. Unlike the resident size, that allows for
 * pages that the route never touched or that are swapped out. It adds 25 % + 1 MiB for sampling
 * error. */
static int64_t possible_heap_bytes(mt_kept_routes *routes)
{
    int64_t data = mt_process_own_data_bytes(), anon = mt_process_own_size().anon_bytes;
    if (data == MT_ABSENT || anon == MT_ABSENT) {
        return INT64_MAX;
    }
    pthread_mutex_lock(&routes->ledger->lock);
    if (!routes->first_data_bytes) {
        routes->first_data_bytes = data;
        routes->least_untouched_bytes = data;
    }
    routes->data_bytes = data;
    routes->least_untouched_bytes = mt_min(routes->least_untouched_bytes, mt_max(data - anon, 0));
    int64_t possible = data - routes->least_untouched_bytes;
    pthread_mutex_unlock(&routes->ledger->lock);
    return possible + possible / 4 + MT_MIB;
}

/* Caps a route that has exceeded that bound at the growth of the process's mappings. */
static void cap_heap(const mt_kept_routes *routes, kept_route *route)
{
    int64_t gained = mt_max(routes->data_bytes - routes->first_data_bytes, 0);
    mt_ledger_shed_heap(routes->ledger, &route->owner, gained);
}

static void notice_new_interpreter(kept_route *route)
{
    if (route->interpreters_ended != MT_LOAD(interpreters.ending) &&
        mt_owner_bytes(&route->owner) < route->track.interval.high_bytes / 2) {
        restart_track(route);
    }
    route->interpreters_ended = MT_LOAD(interpreters.ended);
}

/* Whether this request's bytes stay out of the sum of unlisted routes. A route's first request on
 * each thread is start-up, young bytes may be garbage, "(other)" has its own track, and inspections
 * find what many routes add to. */
static bool is_exempt(const mt_kept_routes *routes, const kept_route *route,
                      const mt_account *request)
{
    return !mt_growth_track_knows(&route->track, request->thread) || request->owner.young_bytes ||
           route == &routes->rows[MT_OTHER_ROW] || request->meter.is_inspectable;
}

/* A leak can be spread over so many routes that none has enough requests for a verdict. */
static void track_unlisted_routes(mt_kept_routes *routes, mt_growth_reading reading,
                                  int64_t exempt_bytes, mt_gains *gains)
{
    int64_t bytes = 0;
    for (int kind = 0; kind < MT_KEPT_KINDS; kind++) {
        bytes = mt_add(bytes, mt_max(MT_LOAD(routes->balances[0].bytes[kind]), 0));
    }
    routes->exempt_bytes = mt_min(mt_add(routes->exempt_bytes, exempt_bytes), bytes);
    reading.bytes = bytes - routes->exempt_bytes;
    if (exempt_bytes == MT_ABSENT && (reading.bytes || routes->spread.now.age)) {
        mt_growth_track_add(&routes->spread, &reading, gains);
    }
}

MT_WARM static MT_APART mt_kept_status take_with_lock(mt_kept_routes *routes, mt_account *request,
                                                      mt_row_id id, int64_t connections)
{
    pthread_mutex_lock(&routes->ledger->lock);
    kept_route *route = route_at(routes, id);
    int64_t exempt_bytes =
        is_exempt(routes, route, request) ? mt_owner_bytes(&request->owner) : MT_ABSENT;
    receive(routes, route, &request->owner);
    if (route->is_contradicted) {
        cap_heap(routes, route);
    }
    notice_new_interpreter(route);
    mt_kept_status kept_status = {.kept_bytes = mt_max(mt_owner_bytes(&route->owner), 0)};
    int64_t unwatched = mt_max(MT_LOAD(route->age) - route->track.now.age, 0);
    mt_growth_reading reading = {unwatched + 1, mt_garbage_discount(&route->garbage, &route->owner),
                                 request->thread, connections};
    if (reading.bytes != MT_ABSENT) {
        mt_growth_track_add(&route->track, &reading, &kept_status.gains);
    }
    if (!route->listed) {
        track_unlisted_routes(routes, reading, exempt_bytes, &kept_status.spread);
    }
    MT_STORE(route->age, route->track.now.age);
    MT_STORE(route->unwatched_until,
             kept_status.kept_bytes ? 0 : mt_growth_track_due(&route->track) - 1);
    int64_t heap_bytes = route->owner.bytes[MT_KEPT_HEAP];
    bool needs_bound = !routes->first_data_bytes || heap_bytes > MT_MIB || route->is_contradicted;
    pthread_mutex_unlock(&routes->ledger->lock);
    if (kept_status.gains.requests && needs_bound && heap_bytes > possible_heap_bytes(routes)) {
        route->is_contradicted = true;
        kept_status.is_contradicted = true;
    }
    return kept_status;
}

MT_HOT mt_kept_status mt_kept_routes_take(mt_kept_routes *routes, mt_account *request, mt_row_id id,
                                          int64_t connections)
{
    kept_route *route = &routes->rows[id.row];
    int64_t age = MT_LOAD(route->age);
    if (age >= MT_LOAD(route->unwatched_until) || id.epoch != MT_LOAD(route->epoch) ||
        mt_owner_bytes(&request->owner)) {
        return take_with_lock(routes, request, id, connections);
    }
    MT_STORE(route->age, age + 1);
    mt_kept_status nothing;
    mt_zero(&nothing, sizeof nothing);
    return nothing;
}
