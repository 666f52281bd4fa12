#include "inspect/summary.h"

#include <string.h>

#include "inspect/comparison.h"
#include "inspect/lines.h"

enum {
    /* A route is cleared once this many of its requests lie between the inspections. */
    CLEARING_REQUESTS = 64,
    /* A holder that gains less than this is followed, but makes no route a suspect yet. */
    SUSPECT_GAIN_BYTES = 256 << 10,
    /* This many places in the report are reserved for the largest holders, whatever their trend. */
    LARGEST_HOLDERS = 4
};

static void list_classes(const mt_graph *graph, mt_class_note classes[MT_INSPECTED_CLASSES])
{
    /* The table is sparse, and no longer looked up. */
    mt_class_sum *sums = graph->classes, *end = sums;
    for (const mt_class_sum *sum = sums; sum < sums + MT_CLASS_SUMS; sum++) {
        if (sum->objects) {
            *end++ = *sum;
        }
    }
    /* Classes can share a name, so more are looked at than are listed. */
    for (int count = 0, tries = 0; tries < 2 * MT_INSPECTED_CLASSES; tries++) {
        mt_class_sum *largest = sums;
        for (mt_class_sum *sum = sums; sum < end; sum++) {
            largest = sum->bytes > largest->bytes ? sum : largest;
        }
        mt_class_note note = {"(other classes)", largest->objects, largest->bytes};
        if (largest->class) {
            graph->model->name_class(largest->class, note.name);
        }
        largest->bytes = largest->objects = 0;
        int place = 0;
        while (place < count && strcmp(classes[place].name, note.name) != 0) {
            place++;
        }
        if (place < MT_INSPECTED_CLASSES && note.objects) {
            note.objects += classes[place].objects;
            note.bytes += classes[place].bytes;
            classes[place] = note;
            count += place == count;
        }
    }
}

static bool is_gaining(const mt_compared_holder *holder)
{
    return holder->verdict.trend >= MT_HOLDER_RISING;
}

static bool is_suspect(const mt_compared_holder *holder)
{
    return holder->verdict.trend == MT_HOLDER_GROWING ||
           (is_gaining(holder) && mt_holder_gain(holder) >= SUSPECT_GAIN_BYTES);
}

/* The part of a holder that is due to one of its routes. */
static double share_of(const mt_compared_holder *holder, const mt_vote *vote)
{
    return mt_holder_is_explained(holder) ? vote->bytes / holder->writers_share : vote->bytes;
}

static int64_t rate_of(const mt_comparison *comparison, const mt_compared_holder *holder,
                       const mt_vote *vote)
{
    const int64_t *requests = comparison->history->routes[vote->route].requests;
    bool is_alone = !holder->writers[1].route && mt_holder_is_explained(holder);
    return is_alone || requests[0] == requests[1]
               ? holder->verdict.bytes_per_request
               : (int64_t)(share_of(holder, vote) * (double)mt_holder_gain(holder) /
                           (double)(requests[0] - requests[1]));
}

#define EACH_WRITER(vote, holder)                 \
    for (const mt_vote *vote = (holder)->writers; \
         vote < (holder)->writers + MT_ROUTES_PER_HOLDER && (vote)->route; (vote)++)

static void describe_holder(const mt_comparison *comparison, const mt_compared_holder *holder,
                            mt_holder_note *note)
{
    const mt_found_holder *found = holder->found;
    bool is_cache = holder->verdict.trend == MT_HOLDER_CACHE;
    *note = (mt_holder_note){.id = found->id,
                             .trend = holder->verdict.trend,
                             .bytes = found->bytes,
                             .objects = found->objects,
                             .items = found->items,
                             .limit = is_cache ? found->limit : MT_ABSENT,
                             .full_bytes = holder->verdict.full_bytes,
                             .bytes_per_request = holder->verdict.bytes_per_request};
    memcpy(note->name, found->name, sizeof note->name);
    memcpy(note->path, found->path, sizeof note->path);
    if (found->class) {
        comparison->graph->model->name_class(found->class, note->class_name);
    }
    EACH_WRITER(vote, holder)
    {
        double share = share_of(holder, vote);
        note->shares[vote - holder->writers] = (mt_holder_share){
            comparison->history->routes[vote->route].route, (int64_t)(share * (double)found->bytes),
            rate_of(comparison, holder, vote)};
    }
}

/* Its priority in the report; 0 if it affects no verdict. */
static int64_t urgency_of(const mt_compared_holder *holder)
{
    enum { TREND_SHIFT = 48 };
    mt_holder_trend trend = holder->verdict.trend;
    if (is_gaining(holder)) {
        return ((int64_t)trend << TREND_SHIFT) + mt_max(mt_holder_gain(holder), 0);
    }
    return trend != MT_HOLDER_LEVEL && holder->writers->route && *holder->found->name
               ? (int64_t)holder->history.voted_bytes
               : 0;
}

static int64_t size_of(const mt_compared_holder *holder)
{
    return *holder->found->name ? holder->found->bytes : 0;
}

/* The one that scores highest of those not yet taken, or NULL. */
static mt_compared_holder *take_best(const mt_comparison *comparison, bool *is_taken,
                                     int64_t (*score)(const mt_compared_holder *))
{
    mt_compared_holder *all = comparison->holders.items, *best = NULL;
    int64_t highest = 0;
    for (size_t i = 0; i < comparison->holders.count; i++) {
        int64_t own = is_taken[i] ? 0 : score(&all[i]);
        best = own > highest ? &all[i] : best;
        highest = mt_max(highest, own);
    }
    if (best) {
        is_taken[best - all] = true;
    }
    return best;
}

/* A holder with no storage to watch, such as a linked list, needs more windows to get a sample of
 * one of its own nodes. */
static bool has_lines(const mt_holder_history *history)
{
    enum { MOST_SEARCHES = 4 };
    return history->searches >=
           (history->has_store_line || history->storage_block ? 1 : MOST_SEARCHES);
}

static bool awaits_storage(const mt_holder_history *history)
{
    return history->items[0] > history->items[1] && !history->storage_block &&
           !history->has_store_line;
}

static void list_holders(const mt_comparison *comparison, mt_answer *answer)
{
    bool *is_taken = mt_scratch(comparison->holders.count + 1);
    while (answer->holder_count < MT_INSPECTED_HOLDERS) {
        mt_compared_holder *holder = answer->holder_count < MT_INSPECTED_HOLDERS - LARGEST_HOLDERS
                                         ? take_best(comparison, is_taken, urgency_of)
                                         : NULL;
        holder = holder ? holder : take_best(comparison, is_taken, size_of);
        if (!holder) {
            return;
        }
        describe_holder(comparison, holder, &answer->holders[answer->holder_count++]);
        if (holder->verdict.trend >= MT_HOLDER_CACHE) {
            answer->line_count +=
                mt_holder_lines(comparison, holder, answer->lines + answer->line_count);
        }
        answer->has_rising_holder |=
            holder->verdict.trend == MT_HOLDER_RISING && is_suspect(holder);
        answer->awaits_storage |= is_suspect(holder) && awaits_storage(&holder->history);
        answer->lacks_samples |=
            is_suspect(holder) && !(mt_holder_is_explained(holder) && has_lines(&holder->history));
    }
}

static int64_t priority_to_remember(const mt_compared_holder *holder)
{
    return holder->found->bytes + (is_gaining(holder) ? urgency_of(holder) : 0);
}

static void remember_holders(const mt_comparison *comparison, mt_answer *answer)
{
    mt_heap_history *history = &answer->history;
    bool *is_taken = mt_scratch(comparison->holders.count + 1);
    const mt_compared_holder *holder;
    while ((holder = take_best(comparison, is_taken, priority_to_remember)) &&
           history->holder_count < MT_REMEMBERED_HOLDERS) {
        history->holders[history->holder_count++] = holder->history;
        for (int storage = 0; storage < MT_STORAGES; storage++) {
            const uintptr_t *pointer = holder->found->storage[storage];
            if (pointer && *pointer) {
                answer->watches[answer->watch_count++] =
                    (mt_watch){holder->history.id, storage, pointer, *pointer};
            }
        }
    }
    history->least_bytes = holder ? holder->found->bytes : 0;
}

static void sort_samples(const mt_comparison *comparison, mt_route_note *routes)
{
    const mt_compared_holder *holders = comparison->holders.items;
    for (int i = 1; i <= mt_the_ledger.used; i++) {
        const mt_ledger_entry *entry = &mt_the_ledger.entries[i];
        const mt_found_sample *sample = &comparison->graph->samples[i];
        uint32_t number = comparison->sample_holder[i];
        mt_holder_trend trend = number ? holders[number - 1].verdict.trend : MT_HOLDER_LEVEL;
        mt_route_note *route = &routes[entry->note.route];
        bool is_writer = false;
        if (number) {
            EACH_WRITER(vote, &holders[number - 1])
            {
                is_writer |= vote->route == entry->note.route;
            }
        }
        bool is_lent = number && sample->is_recycled && !is_writer &&
                       mt_holder_is_explained(&holders[number - 1]);
        if (is_lent) {
            routes[holders[number - 1].writers->route].lent_bytes -= entry->weight;
        }
        *(is_lent                                      ? &route->lent_bytes
          : sample->place == MT_IN_GARBAGE             ? &route->garbage_bytes
          : trend == MT_HOLDER_CACHE                   ? &route->cache_bytes
          : sample->place == MT_IN_NO_OBJECT && number ? &route->suspect_bytes
          : trend != MT_HOLDER_LEVEL && is_writer      ? &route->suspect_bytes
                                                       : &route->other_bytes) += entry->weight;
    }
}

static void judge_routes(const mt_comparison *comparison, mt_answer *answer)
{
    const mt_heap_history *history = comparison->history;
    mt_route_note *routes = mt_scratch(MT_ROUTE_PLACES * sizeof *routes);
    bool may_clear = history->count >= MT_CLEARING_INSPECTIONS;
    sort_samples(comparison, routes);
    MT_EACH_COMPARED(const mt_compared_holder, holder, comparison)
    {
        bool is_growing = holder->verdict.trend == MT_HOLDER_GROWING;
        if (!is_suspect(holder)) {
            continue;
        }
        may_clear &= mt_holder_is_explained(holder); /* or any route could be adding to it */
        EACH_WRITER(vote, holder)
        {
            mt_route_note *route = &routes[vote->route];
            mt_route_trend trend = is_growing ? MT_ROUTE_GROWING : MT_ROUTE_RISING;
            if (trend >= route->trend) {
                route->bytes_per_request = rate_of(comparison, holder, vote) +
                                           (trend == route->trend ? route->bytes_per_request : 0);
                route->trend = trend;
            }
        }
    }
    for (int i = 1; i < MT_ROUTE_PLACES; i++) {
        const int64_t *requests = history->routes[i].requests;
        if (history->routes[i].route) {
            mt_route_note *note = &answer->routes[answer->route_count++];
            *note = routes[i];
            note->route = history->routes[i].route;
            if (!note->trend && may_clear &&
                requests[0] - requests[history->count - 1] >= CLEARING_REQUESTS) {
                note->trend = MT_ROUTE_CLEAR;
            }
        }
    }
}

void mt_summarize_heap(const mt_question *question, mt_answer *answer)
{
    mt_graph *graph = mt_scratch(sizeof *graph);
    mt_graph_build(graph, question->model, question->anon_bytes);
    mt_comparison comparison = mt_compare(graph, question->earlier, &answer->history,
                                          question->requests, question->machine_bytes);
    list_holders(&comparison, answer);
    remember_holders(&comparison, answer);
    judge_routes(&comparison, answer);
    list_classes(graph, answer->heap.classes);
    answer->heap.reachable_bytes = mt_graph_node(graph, MT_TOP_NODE)->bytes;
    answer->heap.compared = answer->history.count;
    answer->heap.garbage_bytes = graph->garbage_bytes;
}
