#include "inspect/comparison.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

enum {
    /* An interval shorter than an eighth of the one before is merged with it. So inspections on
     * demand do not push out the history, or end a rise by finding no gain in a few requests. */
    SHORT_INTERVAL_PART = 8,
    /* A route counts as filling a holder if it has 3 samples there, and at least a quarter of the
     * main route's bytes per request. A leak also keeps a little that other routes allocated. */
    FEWEST_SAMPLES = 3,
    MINOR_PART = 4,
    /* A safety factor on the bytes of unfinished requests and on turnover, since both vary between
     * inspections. */
    RUNNING_FACTOR = 4,
    NOISE_DEVIATIONS = 3
};

typedef struct {
    mt_comparison is;
    const mt_heap_history *earlier;
    int dropped; /* 1 if this inspection replaces the previous one in the history */
    int64_t machine_bytes;
    int64_t running_bytes; /* in any holder */
} comparing;

static void push(const comparing *in, int64_t *figures, const int64_t *earlier, int64_t now)
{
    figures[0] = now;
    for (int i = 1; i < MT_REMEMBERED; i++) {
        figures[i] = i >= in->is.history->count ? now : earlier ? earlier[i - 1 + in->dropped] : 0;
    }
}

static void count_requests(comparing *in, int64_t requests)
{
    const mt_heap_history *earlier = in->earlier;
    mt_heap_history *history = in->is.history;
    const int64_t *before = earlier->requests;
    in->dropped =
        earlier->count > 1 && requests - before[0] < (before[0] - before[1]) / SHORT_INTERVAL_PART;
    history->count = (int)mt_min(earlier->count + 1 - in->dropped, MT_REMEMBERED);
    push(in, history->requests, before, requests);
    for (int i = 1; i < MT_ROUTE_PLACES; i++) {
        const mt_counted_route *now = &mt_observations.routes[i];
        if (now->route) {
            history->routes[i].route = now->route;
            push(in, history->routes[i].requests,
                 earlier->routes[i].route == now->route ? earlier->routes[i].requests : NULL,
                 now->requests);
        }
    }
}

static const mt_holder_history *history_of(const mt_heap_history *all, uint64_t id)
{
    for (int i = 0; i < all->holder_count; i++) {
        if (all->holders[i].id == id) {
            return &all->holders[i];
        }
    }
    return NULL;
}

static mt_compared_holder *add_holder(comparing *in, const mt_found_holder *found)
{
    const mt_holder_history *earlier = history_of(in->earlier, found->id);
    mt_compared_holder *holder = mt_vector_push(&in->is.holders, sizeof *holder);
    *holder = (mt_compared_holder){.found = found, .history = {.id = found->id}};
    mt_holder_history *history = &holder->history;
    if (earlier) {
        *history = *earlier;
    }
    /* One that was too small to be listed is not known to have gained before. */
    for (int i = 0; !earlier && i < MT_REMEMBERED; i++) {
        history->bytes[i] = in->earlier->least_bytes;
        history->items[i] = MT_ABSENT;
    }
    const mt_holder_history before = *history;
    push(in, history->bytes, before.bytes, found->bytes);
    push(in, history->items, before.items, found->items);
    for (mt_vote *vote = history->votes; vote < history->votes + MT_ROUTES_PER_HOLDER; vote++) {
        bool is_same =
            in->earlier->routes[vote->route].route == in->is.history->routes[vote->route].route;
        float kept = is_same ? 0.5f : 0;
        *vote = (mt_vote){vote->route, vote->samples * kept, vote->bytes * kept};
    }
    history->voted_bytes /= 2;
    uintptr_t block = found->storage[MT_OWN_STORAGE] ? *found->storage[MT_OWN_STORAGE] : 0;
    holder->was_replaced = earlier && earlier->storage_block != block;
    history->storage_block = block;
    return holder;
}

static mt_compared_holder *holder_at(const comparing *in, uint32_t number)
{
    return (mt_compared_holder *)in->is.holders.items + number - 1;
}

/* Samples that were found in no object, alive or dead, make one holder for each route. */
static void add_lost_memory(comparing *in)
{
    const mt_graph *graph = in->is.graph;
    mt_found_holder *lost = mt_scratch(MT_ROUTE_PLACES * sizeof *lost);
    uint32_t *numbers = mt_scratch(MT_ROUTE_PLACES * sizeof *numbers);
    size_t count = in->is.holders.count;
    for (int i = 1; graph->garbage_bytes != MT_ABSENT && i <= mt_the_ledger.used; i++) {
        const mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        uint16_t route = entry->note.route;
        if (route && entry->weight && graph->samples[i].place == MT_IN_NO_OBJECT) {
            mt_value class = graph->model->class_of_lost && entry->kind == MT_KEPT_HEAP
                                 ? graph->model->class_of_lost(MT_LOAD(entry->address))
                                 : 0;
            lost[route].class = class ? class : lost[route].class;
            lost[route].largest_bytes += class ? entry->weight : 0;
            lost[route].bytes += entry->weight;
            numbers[route] = numbers[route] ? numbers[route] : (uint32_t)++count;
            in->is.sample_holder[i] = numbers[route];
        }
    }
    while (in->is.holders.count < count) {
        uint16_t route = 1;
        while (numbers[route] != in->is.holders.count + 1) {
            route++;
        }
        mt_found_holder *found = &lost[route];
        found->id = mt_hash(0, &mt_observations.routes[route].route, sizeof(uint64_t));
        found->objects = found->items = found->limit = MT_ABSENT;
        found->class = found->largest_bytes > found->bytes / 2 ? found->class : 0;
        if (found->class) {
            char class[MT_NAME_SIZE];
            graph->model->name_class(found->class, class);
            MT_WRITE_NAME(found->name, "%.64s objects " MT_HELD_UNSEEN, class);
        }
        add_holder(in, found)->own_route = route;
    }
}

static void measure_turnover(comparing *in)
{
    const mt_graph *graph = in->is.graph;
    const mt_witness_set *before = &in->earlier->witnesses;
    mt_witness_set *now = &in->is.history->witnesses;
    struct {
        int64_t all, old;
    } *weights = mt_scratch((in->is.holders.count + 1) * sizeof *weights);
    now->interval = graph->witness_interval;
    for (size_t i = 0; i < graph->witnesses.count; i++) {
        const mt_witness *witness = (const mt_witness *)graph->witnesses.items + i;
        uint16_t number = mt_graph_node(graph, witness->node)->holder;
        weights[number].all += witness->weight;
        weights[number].old +=
            mt_witness_is_in(before, witness) ? mt_max(witness->weight, before->interval) : 0;
        mt_witness_add(now, witness);
    }
    for (uint32_t number = 1; number <= in->is.holders.count; number++) {
        mt_compared_holder *holder = holder_at(in, number);
        mt_holder_history *history = &holder->history;
        /* A holder that is one object, such as a string, may be replaced each time it grows. */
        if (holder->found->objects > 1) {
            /* A coarser sample misses some of the witnesses that have stayed. */
            double deviation = sqrt((double)history->witnessed_bytes *
                                    (double)mt_max(now->interval - before->interval, 0));
            int64_t left_bytes = history->witnessed_bytes - weights[number].old;
            history->turnover_bytes =
                mt_max(history->turnover_bytes, left_bytes - NOISE_DEVIATIONS * llround(deviation));
        }
        history->witnessed_bytes = weights[number].all;
    }
}

/* If the table is full, a new route evicts the one with the fewest samples. */
static void add_vote(mt_holder_history *history, uint16_t route, int64_t bytes)
{
    mt_vote *place = history->votes;
    for (mt_vote *vote = place; vote < history->votes + MT_ROUTES_PER_HOLDER; vote++) {
        if (vote->route == route) {
            place = vote;
            break;
        }
        place = vote->samples < place->samples ? vote : place;
    }
    if (place->route != route) {
        *place = (mt_vote){.route = route};
    }
    history->voted_bytes += (float)bytes;
    place->samples++;
    place->bytes += (float)bytes;
}

static void note_store(comparing *in, const mt_ledger_entry *entry)
{
    const mt_watch *watch = (const mt_watch *)MT_LOAD(entry->address);
    const mt_stack *stack = mt_noted_stack(entry->note);
    bool has_script = false; /* false if the garbage collector freed the block */
    for (int i = 0; stack && i < stack->depth; i++) {
        has_script |= stack->frames[i].is_script;
    }
    MT_EACH_COMPARED(mt_compared_holder, holder, &in->is)
    {
        if (holder->history.id == watch->holder && has_script) {
            holder->stores[watch->storage] = entry;
        }
    }
}

static void count_votes(comparing *in)
{
    const mt_graph *graph = in->is.graph;
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        const mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        const mt_found_sample *sample = &graph->samples[i];
        if (entry->note.role == MT_STORE_SAMPLE) {
            note_store(in, entry);
        }
        if (sample->place == MT_IN_REACHABLE) {
            in->is.sample_holder[i] = mt_graph_node(graph, sample->node)->holder;
        }
        if (in->is.sample_holder[i] && !entry->note.route && !entry->owner->mirror &&
            entry->owner != &mt_background) {
            holder_at(in, in->is.sample_holder[i])->running_bytes += entry->weight;
            in->running_bytes += entry->weight;
        }
        if (!in->is.sample_holder[i] || !entry->note.route ||
            entry->note.round != mt_observations.round) {
            continue;
        }
        mt_compared_holder *holder = holder_at(in, in->is.sample_holder[i]);
        int64_t bytes = entry->weight ? entry->weight : mt_observations.object_bytes;
        holder->kept_bytes += bytes;
        if (sample->is_recycled) {
            continue;
        }
        /* A holder's own storage gets no vote, since whichever request enlarged it last allocated
         * all of it. If the holder is one object, such as a string, that request stored. */
        if (holder->found->objects == 1 && !holder->stores[MT_OWN_STORAGE]) {
            holder->stores[MT_OWN_STORAGE] = entry;
        }
        else if (MT_LOAD(entry->address) != holder->history.storage_block) {
            add_vote(&holder->history, entry->note.route, bytes);
        }
    }
}

/* The route's requests, weighted as the votes are: the latest interval in full, and the one before
 * by half. */
static float recent_requests(const comparing *in, uint16_t route)
{
    const int64_t *requests = in->is.history->routes[route].requests;
    int count = in->is.history->count;
    int64_t before = count > 1 ? requests[1] : 0, first = count > 2 ? requests[2] : 0;
    return (float)(requests[0] - before) + (float)(before - first) / 2 + 1;
}

static void sort_votes(mt_vote *votes)
{
    for (int i = 1; i < MT_ROUTES_PER_HOLDER; i++) {
        for (int at = i; at > 0 && votes[at].bytes > votes[at - 1].bytes; at--) {
            mt_vote higher = votes[at];
            votes[at] = votes[at - 1];
            votes[at - 1] = higher;
        }
    }
}

/* For a holder with no samples of its contents: the route seen storing into it, if that has over
 * two thirds of the votes; otherwise 0. A holder that gains little is skipped, since it may be an
 * index of a larger one, which any route can rebuild. */
static uint16_t storing_route(mt_compared_holder *holder, int64_t largest_gain)
{
    const mt_ledger_entry *store = holder->stores[MT_OWN_STORAGE];
    if (!store || !store->note.route || mt_holder_gain(holder) < largest_gain / MINOR_PART) {
        return 0;
    }
    add_vote(&holder->history, store->note.route, 0);
    float lead = 0;
    for (int i = 0; i < MT_ROUTES_PER_HOLDER; i++) {
        const mt_vote *vote = &holder->history.votes[i];
        lead += vote->route == store->note.route ? vote->samples : -2 * vote->samples;
    }
    return lead > 0 ? store->note.route : 0;
}

static void find_writers(const comparing *in, mt_compared_holder *holder, int64_t largest_gain)
{
    mt_vote *votes = holder->history.votes;
    sort_votes(votes);
    int count = 0;
    float main_rate = votes->bytes / recent_requests(in, votes->route);
    for (const mt_vote *vote = votes; vote < votes + MT_ROUTES_PER_HOLDER; vote++) {
        if (vote->samples >= FEWEST_SAMPLES && vote->bytes > 0 &&
            vote->bytes / recent_requests(in, vote->route) >= main_rate / MINOR_PART) {
            holder->writers[count] = *vote;
            holder->writers[count].bytes /= holder->history.voted_bytes;
            holder->writers_share += holder->writers[count++].bytes;
        }
    }
    /* Among very many routes that add to it, a few have some samples by chance. */
    if (holder->writers_share * MINOR_PART < 1) {
        memset(holder->writers, 0, sizeof holder->writers);
        uint16_t route =
            holder->own_route ? holder->own_route : storing_route(holder, largest_gain);
        holder->writers_share = route != 0;
        holder->writers[0] = (mt_vote){route, 1, 1};
    }
}

static void judge(const comparing *in, mt_compared_holder *holder)
{
    const mt_heap_history *all = in->is.history;
    int64_t requests[MT_REMEMBERED] = {0};
    for (int i = 0; i < MT_ROUTES_PER_HOLDER && holder->writers[i].route; i++) {
        for (int at = 0; at < MT_REMEMBERED; at++) {
            requests[at] += all->routes[holder->writers[i].route].requests[at];
        }
    }
    mt_holder_history *history = &holder->history;
    history->running_bytes =
        mt_max(history->running_bytes,
               holder->found->is_on_stack ? in->running_bytes : holder->running_bytes);
    holder->verdict = mt_trend_judge(
        &(mt_sizes){.count = all->count,
                    .requests = holder->writers->route ? requests : all->requests,
                    .bytes = history->bytes,
                    .items = history->items,
                    .limit = holder->found->limit,
                    .machine_bytes = in->machine_bytes,
                    .noise_bytes = holder->own_route ? MT_LOAD(mt_the_ledger.interval) : 0,
                    .in_flight_bytes = RUNNING_FACTOR * history->running_bytes,
                    .turnover_bytes = RUNNING_FACTOR * history->turnover_bytes,
                    .kept_bytes = holder->kept_bytes,
                    .before = history->trend});
    history->trend = (uint8_t)holder->verdict.trend;
}

/* The walk cannot find every block that an object owns. So a route's memory outside objects is a
 * leak of its own only if it gains more than the route's live and dead objects do. */
static void discount_lost_memory(comparing *in)
{
    int64_t *gains = mt_scratch(MT_ROUTE_PLACES * sizeof *gains);
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        const mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        uint32_t number = in->is.sample_holder[i];
        bool is_dead = in->is.graph->samples[i].place == MT_IN_GARBAGE;
        if (is_dead || (entry->note.round == mt_observations.round && number &&
                        !holder_at(in, number)->own_route)) {
            gains[entry->note.route] += entry->weight;
        }
    }
    MT_EACH_COMPARED(mt_compared_holder, holder, &in->is)
    {
        if (holder->own_route && mt_holder_gain(holder) < gains[holder->own_route]) {
            holder->history.trend = holder->verdict.trend = MT_HOLDER_LEVEL;
        }
    }
}

/* An extension's object may own far more than the size it reports. Use the sampled size where that
 * is clearly larger. */
static void add_unsized_blocks(const mt_graph *graph, const mt_vector *found)
{
    enum { SIGNIFICANT_SAMPLES = 16 };
    int64_t *sampled = mt_scratch((found->count + 1) * sizeof *sampled);
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        if (graph->samples[i].place == MT_IN_REACHABLE) {
            sampled[mt_graph_node(graph, graph->samples[i].node)->holder] +=
                mt_the_ledger.entries[i].weight;
        }
    }
    for (size_t i = 0; i < found->count; i++) {
        mt_found_holder *holder = (mt_found_holder *)found->items + i;
        if (sampled[i + 1] >
            2 * holder->bytes + SIGNIFICANT_SAMPLES * MT_LOAD(mt_the_ledger.interval)) {
            holder->bytes = sampled[i + 1];
        }
    }
}

mt_comparison mt_compare(mt_graph *graph, const mt_heap_history *earlier, mt_heap_history *history,
                         int64_t requests, int64_t machine_bytes)
{
    comparing in = {.is = {graph, history,
                           .sample_holder = mt_scratch((MT_LEDGER_ENTRIES + 1) * sizeof(uint32_t))},
                    .earlier = earlier,
                    .machine_bytes = machine_bytes};
    count_requests(&in, requests);
    mt_vector found = mt_holders_find(graph);
    add_unsized_blocks(graph, &found);
    for (size_t i = 0; i < found.count; i++) {
        add_holder(&in, (const mt_found_holder *)found.items + i);
    }
    measure_turnover(&in);
    add_lost_memory(&in);
    count_votes(&in);
    int64_t largest_gain = 0;
    MT_EACH_COMPARED(const mt_compared_holder, holder, &in.is)
    {
        largest_gain = mt_max(largest_gain, mt_holder_gain(holder));
    }
    MT_EACH_COMPARED(mt_compared_holder, holder, &in.is)
    {
        find_writers(&in, holder, largest_gain);
        judge(&in, holder);
    }
    discount_lost_memory(&in);
    return in.is;
}
