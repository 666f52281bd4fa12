/* What a copy leaves for its worker, in memory that the two share. */
#ifndef MEMTRACK_INSPECT_ANSWER_H
#define MEMTRACK_INSPECT_ANSWER_H

#include "account/sites.h"
#include "inspect/observation.h"
#include "inspect/trend.h"
#include "inspect/witnesses.h"

enum {
    MT_REMEMBERED_HOLDERS = MT_MOST_WATCHES / 2,
    MT_LINES_PER_HOLDER = 2,
    MT_CLEARING_INSPECTIONS = 3 /* the fewest that can clear a route */
};

/* One route's samples under a holder. Older ones decay by half at each inspection. */
typedef struct {
    uint16_t route; /* a place among the counted routes */
    float samples, bytes;
} mt_vote;

typedef struct {
    uint64_t id;
    int64_t bytes[MT_REMEMBERED], items[MT_REMEMBERED];
    mt_vote votes[MT_ROUTES_PER_HOLDER];
    float voted_bytes;       /* of all routes, including those not in `votes` */
    int64_t running_bytes;   /* the most that running requests have been seen to have in it */
    int64_t witnessed_bytes; /* the weight of the witnesses under it */
    int64_t turnover_bytes;  /* the most that has left it between two inspections */
    uintptr_t storage_block;
    uint8_t trend;
    bool has_store_line;
    uint8_t searches, nearest; /* windows that gave it stacks; their least distance from the root */
} mt_holder_history;

/* What the next inspection compares with. Each array of figures has the newest first. */
typedef struct {
    int count;
    int64_t requests[MT_REMEMBERED];
    int64_t least_bytes; /* a holder that is not listed had no more than this */
    mt_witness_set witnesses;
    int holder_count;
    mt_holder_history holders[MT_REMEMBERED_HOLDERS];
    struct mt_route_history {
        uint64_t route;
        int64_t requests[MT_REMEMBERED];
    } routes[MT_ROUTE_PLACES];
} mt_heap_history;

typedef struct {
    _Atomic bool is_complete; /* except heap.free_bytes, which may never be set */
    bool has_rising_holder;   /* which is not yet known to grow or to stop */
    bool lacks_samples;       /* for the route or a line of a holder that gains */
    bool awaits_storage; /* a collection with nothing to watch gains items at an unknown line */
    mt_heap_note heap;
    int holder_count, line_count, route_count, watch_count, leftover_count;
    mt_holder_note holders[MT_INSPECTED_HOLDERS];
    mt_route_note routes[MT_ROUTE_PLACES];
    mt_leftover_note leftovers[MT_ROUTE_PLACES];
    mt_watch watches[MT_MOST_WATCHES];
    mt_heap_history history;
    mt_line_note lines[MT_INSPECTED_HOLDERS * MT_LINES_PER_HOLDER];
    int64_t reachable_bytes[MT_OWN_SITES]; /* in place of the others, for a profile */
} mt_answer;

#endif
