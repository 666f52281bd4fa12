#include "store/inspected_route.h"

/* Fewer than 8 ledger samples may just be blocks in a free list, and prove nothing. */
enum { TELLING_BYTES = 8 * MT_LEDGER_INTERVAL };

static bool is_growing(const mt_inspected_route *route, const mt_growth_state *rule)
{
    return MT_LOAD(route->trend) == MT_ROUTE_GROWING ||
           (MT_LOAD(route->bears_out_rule) && mt_growth_is_steady(rule));
}

static int64_t bytes_of(int64_t figure)
{
    return mt_max(mt_shared_number(figure), 0);
}

/* Garbage rises and falls between collections, and an inspection can come at any point of that. So
 * the limit rests on the most that was found, which fades by an eighth with each inspection. */
static void set_cleared_bytes(mt_inspected_route *route, int64_t garbage_bytes, int64_t live_bytes)
{
    int64_t high_bytes =
        mt_max(garbage_bytes, bytes_of(MT_LOAD(route->high_garbage_bytes)) / 8 * 7);
    MT_STORE(route->high_garbage_bytes, high_bytes);
    MT_STORE(route->cleared_bytes, 2 * (high_bytes + live_bytes) + MT_MIB);
}

/* A worker's first inspections are undecided, and must not undo a "growing" from another worker. */
void mt_inspected_route_add(mt_inspected_route *route, const mt_growth_state *rule,
                            const mt_route_note *note, int64_t spare_bytes, apr_time_t now)
{
    int64_t suspect_bytes = bytes_of(note->suspect_bytes);
    int64_t garbage_bytes = bytes_of(note->garbage_bytes);
    int64_t level_bytes = bytes_of(note->cache_bytes) + bytes_of(note->other_bytes);
    int64_t explained_bytes = garbage_bytes + level_bytes;
    bool was_growing = is_growing(route, rule);
    bool is_reloaded = MT_LOAD(route->reloads) != MT_LOAD(rule->reloads);
    bool decides = note->trend == MT_ROUTE_CLEAR || note->trend == MT_ROUTE_GROWING;
    MT_STORE(route->is_inspected, true);
    MT_STORE(route->garbage_bytes, garbage_bytes);
    int64_t lent_bytes = bytes_of(note->lent_bytes) - bytes_of(mt_subtract(0, note->lent_bytes));
    int64_t own_bytes = suspect_bytes + explained_bytes + mt_max(lent_bytes, 0);
    MT_STORE(route->lent_percent, 100 * lent_bytes / mt_max(own_bytes, 1));
    set_cleared_bytes(route, garbage_bytes, suspect_bytes + level_bytes + bytes_of(spare_bytes));
    if (was_growing && !decides) {
        return;
    }
    if (was_growing && is_reloaded) {
        MT_STORE(route->since_reload,
                 note->trend == MT_ROUTE_GROWING ? MT_RELOAD_STILL_LEAKING : MT_RELOAD_PAUSED);
    }
    else if ((note->trend == MT_ROUTE_GROWING) != was_growing) {
        MT_STORE(route->since_reload, MT_RELOAD_NO_LEAK);
    }
    if (note->trend != MT_ROUTE_CLEAR && (is_reloaded || !was_growing)) {
        MT_STORE(route->shown_at, now);
    }
    MT_STORE(route->reloads, MT_LOAD(rule->reloads));
    MT_STORE(route->bears_out_rule, note->trend != MT_ROUTE_CLEAR &&
                                        suspect_bytes > mt_max(explained_bytes, TELLING_BYTES));
    if (decides) {
        MT_STORE(route->was_cleared, note->trend == MT_ROUTE_CLEAR);
    }
    if (decides || note->trend == MT_ROUTE_RISING) {
        MT_STORE(route->trend, note->trend);
        MT_STORE(route->bytes_per_request, bytes_of(note->bytes_per_request));
    }
}

bool mt_inspected_doubts_rule(const mt_inspected_route *route, const mt_growth_state *rule)
{
    return MT_LOAD(route->is_inspectable) && MT_LOAD(route->is_inspected) &&
           MT_LOAD(route->trend) < MT_ROUTE_RISING && !MT_LOAD(route->bears_out_rule) &&
           !mt_growth_is_steady(rule);
}

mt_growth_answer mt_inspected_answer(const mt_inspected_route *route, const mt_growth_state *rule)
{
    mt_growth_answer answer = mt_growth_answer_of(rule);
    int64_t trend = MT_LOAD(route->trend);
    bool is_reloaded = MT_LOAD(route->reloads) != MT_LOAD(rule->reloads);
    /* A decision stands when inspections begin to fail, as they do once memory is short. */
    bool is_decided = (trend == MT_ROUTE_GROWING || trend == MT_ROUTE_CLEAR) && !is_reloaded;
    if (!MT_LOAD(route->is_inspectable) && !is_decided) {
        return answer;
    }
    mt_reload_outcome by_rule = answer.since_reload;
    answer.since_reload =
        mt_growth_outcome(rule, MT_LOAD(route->since_reload), MT_LOAD(route->shown_at));
    answer.is_leak = trend == MT_ROUTE_GROWING;
    if (trend == MT_ROUTE_GROWING || trend == MT_ROUTE_RISING) {
        answer.bytes_per_request = bytes_of(MT_LOAD(route->bytes_per_request));
    }
    if (is_growing(route, rule)) {
        answer.verdict = MT_GROWTH_STEADY;
        answer.is_suspected = false;
        answer.requests_needed = 0;
        if (is_reloaded) {
            answer.since_reload =
                by_rule == MT_RELOAD_STILL_LEAKING ? by_rule : MT_RELOAD_TOO_EARLY;
        }
    }
    else if (trend == MT_ROUTE_CLEAR) {
        answer.verdict = MT_GROWTH_NONE;
        answer.is_suspected = false;
        answer.requests_needed = answer.bytes_per_request = 0;
    }
    else if (trend == MT_ROUTE_RISING || answer.verdict == MT_GROWTH_STEADY) {
        answer.verdict = MT_GROWTH_TOO_EARLY;
        answer.is_suspected = true;
        answer.requests_needed = 0;
    }
    /* As in the rule, a route that was cleared stays "ok" while a new suspicion is open. */
    if (answer.verdict == MT_GROWTH_TOO_EARLY && MT_LOAD(route->was_cleared)) {
        answer.verdict = MT_GROWTH_NONE;
    }
    return answer;
}
