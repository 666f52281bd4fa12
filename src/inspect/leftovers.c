#include "inspect/leftovers.h"

#include <string.h>
#include <unistd.h>

#include "inspect/holders.h"

enum {
    MARKED_REQUESTS = 64,
    /* For a median. The latest requests' objects are often still on a thread's stack. */
    FEWEST_REQUESTS = 5,
    MARKS = MT_ROUTE_PLACES * MARKED_REQUESTS
};

_Static_assert(MARKS <= UINT16_MAX + 1, "a mark has 16 bits");

typedef struct {
    uint64_t route;
    int64_t requests; /* marked ones */
    int64_t interval; /* the widest at which those were sampled */
} marked_route;

/* Under the lock of mt_the_ledger. A mark is place * MARKED_REQUESTS + the request's number. Places
 * are taken in order from 1, so that the mark 0 is none. */
MT_LARGE struct {
    marked_route routes[MT_ROUTE_PLACES];
    mt_inspection_part part;
} mt_leftovers;

/* 0 if it has none and all are taken. */
static int place_of(uint64_t route)
{
    for (int place = 1; place < MT_ROUTE_PLACES; place++) {
        marked_route *marked = &mt_leftovers.routes[place];
        if (!marked->route || marked->route == route) {
            marked->route = route;
            return place;
        }
    }
    return 0;
}

void mt_leftovers_mark(uint64_t route, const mt_account *request)
{
    /* With a least peak, most requests' samples are dropped. */
    if (!route || !request->capture.awaits_check || request->orders.profile.min_peak_bytes > 0) {
        return;
    }
    pthread_mutex_lock(&mt_the_ledger.lock);
    int place = place_of(route);
    marked_route *marked = &mt_leftovers.routes[place];
    if (place && marked->requests < MARKED_REQUESTS) {
        uint16_t mark = (uint16_t)(place * MARKED_REQUESTS + (int)marked->requests++);
        marked->interval = mt_max(marked->interval, request->orders.profile.interval);
        for (const mt_aggregate *at = request->capture.aggregates; at; at = at->next) {
            for (int i = at->persistent.first; i; i = mt_the_ledger.entries[i].next) {
                mt_the_ledger.entries[i].note.request = mark;
            }
        }
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

/* The mark of the sample at that place in the ledger if it is reachable, and else 0. */
static uint16_t live_mark(const mt_graph *graph, int index)
{
    const mt_found_sample *sample = &graph->samples[index];
    bool is_live = sample->place == MT_IN_REACHABLE && !sample->is_recycled;
    return is_live ? mt_the_ledger.entries[index].note.request : 0;
}

/* The lower one, of an even number. */
static int64_t median_of(const int64_t *values, int count)
{
    int64_t median = INT64_MAX;
    for (int i = 0; i < count; i++) {
        int no_larger = 0;
        for (int other = 0; other < count; other++) {
            no_larger += values[other] <= values[i];
        }
        median = 2 * no_larger >= count ? mt_min(median, values[i]) : median;
    }
    return median;
}

/* 1 + the place of the holder that has most of what the route's requests left, or 0. Each request
 * has the same say, or the few that warm up would decide. */
static uint16_t main_holder(const mt_graph *graph, int place, const int64_t *left_bytes)
{
    float *votes = mt_scratch((UINT16_MAX + 1) * sizeof *votes);
    uint16_t best = 0;
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        uint16_t mark = live_mark(graph, i);
        if (mark / MARKED_REQUESTS == place && left_bytes[mark]) {
            uint16_t holder = mt_graph_node(graph, graph->samples[i].node)->holder;
            votes[holder] += (float)mt_the_ledger.entries[i].weight / (float)left_bytes[mark];
            best = votes[holder] > votes[best] ? holder : best;
        }
    }
    return best;
}

void mt_leftovers_find(mt_graph *graph, mt_answer *answer)
{
    const mt_found_holder *holders = mt_holders_find(graph).items;
    int64_t *left_bytes = mt_scratch(MARKS * sizeof *left_bytes);
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        left_bytes[live_mark(graph, i)] += mt_the_ledger.entries[i].weight;
    }
    int64_t thinned_to = mt_the_ledger.interval > MT_LEDGER_INTERVAL ? mt_the_ledger.interval : 0;
    for (int place = 1; place < MT_ROUTE_PLACES; place++) {
        const marked_route *marked = &mt_leftovers.routes[place];
        int count = (int)marked->requests - 1; /* without the first */
        if (count < FEWEST_REQUESTS) {
            continue;
        }
        mt_leftover_note *note = &answer->leftovers[answer->leftover_count++];
        note->route = marked->route;
        note->requests = count;
        note->bytes = median_of(&left_bytes[place * MARKED_REQUESTS + 1], count);
        note->interval = mt_max(marked->interval, thinned_to);
        uint16_t holder = note->bytes ? main_holder(graph, place, left_bytes) : 0;
        if (holder) {
            memcpy(note->holder, holders[holder - 1].name, sizeof note->holder);
        }
    }
}

void mt_leftovers_send(const mt_answer *answer)
{
    mt_inspection_part *part = &mt_leftovers.part;
    part->kind = MT_LEFTOVERS_PART;
    part->pid = getpid();
    for (int i = 0; i < answer->leftover_count; i += MT_LEFTOVERS_PER_PART) {
        size_t count = (size_t)mt_min(answer->leftover_count - i, MT_LEFTOVERS_PER_PART);
        memset(part->leftovers, 0, sizeof part->leftovers);
        memcpy(part->leftovers, &answer->leftovers[i], count * sizeof *part->leftovers);
        mt_events.inspected(part);
    }
}

void mt_leftovers_restart(void)
{
    mt_wipe(&mt_leftovers, sizeof mt_leftovers);
}
