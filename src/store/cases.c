#include "store/cases.h"

#include <string.h>

#include "model/route_key.h"
#include "model/schema.h"

enum {
    /* Less than either of these is no culprit. One sample that stays can be anybody's cache. */
    FEWEST_PERCENT = 8,
    LEAST_KEPT_WEIGHT = 3 * MT_SAMPLE_WEIGHT / 2,
    FRAME_TEXTS = 3
};

int mt_case_find(const mt_cases *cases, uint64_t route, mt_evidence_kind kind)
{
    for (int i = 0; i < MT_CASES && route; i++) {
        if (MT_LOAD(cases->places[i].route) == route && MT_LOAD(cases->places[i].kind) == kind) {
            return i;
        }
    }
    return -1;
}

static void store_text(char *out, size_t size, const char *text)
{
    mt_store_text(out, size, text ? text : "");
}
#define STORE_TEXT(array, text) store_text((array), sizeof(array), (text))

/* Returns the bytes that it takes, which fit in a frame of the largest size. */
static size_t store_call(char *out, const mt_call *call)
{
    const mt_stored_culprit *sizes = NULL;
    const char *const texts[FRAME_TEXTS] = {call->location, call->function, call->package};
    const size_t rooms[FRAME_TEXTS] = {sizeof sizes->location, sizeof sizes->function,
                                       sizeof sizes->package};
    size_t size = 0;
    for (int i = 0; i < FRAME_TEXTS; i++) {
        store_text(out + size, rooms[i], texts[i]);
        size += strlen(out + size) + 1;
    }
    return size;
}

/* Where not all fit, the frames just inside the culprit's own give way first, then the outermost.
 */
static void store_stack(mt_stored_culprit *to, const mt_culprit *culprit)
{
    const size_t largest_frame = sizeof to->location + sizeof to->function + sizeof to->package;
    size_t size = 0;
    bool has_culprit = false;
    MT_EACH (const mt_call, call, culprit->stack) {
        has_culprit |= call->location == culprit->location;
        if (size + (has_culprit ? 1 : 3) * largest_frame < sizeof to->stack) {
            size += store_call(to->stack + size, call);
        }
    }
    to->stack[size] = '\0';
}

void mt_case_add(mt_case *to, const mt_culprit *culprit, int64_t weight)
{
    char location[sizeof to->culprits->location];
    STORE_TEXT(location, culprit->location);
    mt_stored_culprit *lightest = to->culprits;
    for (mt_stored_culprit *at = to->culprits; at < to->culprits + MT_CULPRITS_PER_CASE; at++) {
        if (at->weight > 0 && !strncmp(at->location, location, sizeof location)) {
            at->weight = mt_add(at->weight, weight);
            at->is_stale = false;
            return;
        }
        lightest = at->weight < lightest->weight ? at : lightest;
    }
    if (weight >= lightest->weight || lightest->is_stale) {
        lightest->weight = weight;
        lightest->is_stale = false;
        memcpy(lightest->location, location, sizeof location);
        STORE_TEXT(lightest->function, culprit->function);
        STORE_TEXT(lightest->package, culprit->package);
        STORE_TEXT(lightest->package_kind, culprit->package_kind);
        STORE_TEXT(lightest->advice, culprit->advice);
        store_stack(lightest, culprit);
    }
}

static const char *read_text(apr_pool_t *pool, const char *text, size_t size)
{
    return *text ? mt_shared_text(pool, text, size) : NULL;
}
#define READ_TEXT(array) read_text(pool, (array), sizeof(array))

static mt_list *read_stack(const mt_stored_culprit *from, apr_pool_t *pool)
{
    mt_list *stack = NULL;
    const char *at = from->stack, *end = at + sizeof from->stack;
    while (at < end && *at) {
        const char *texts[FRAME_TEXTS] = {NULL};
        for (int i = 0; i < FRAME_TEXTS && at < end; i++) {
            texts[i] = read_text(pool, at, (size_t)(end - at));
            at += strnlen(at, (size_t)(end - at)) + 1;
        }
        *(mt_call *)mt_list_add(pool, &stack, &mt_call_schema) =
            (mt_call){texts[0], texts[1], texts[2]};
    }
    return stack;
}

static void read_culprits(const mt_case *from, mt_evidence_kind kind, int64_t kept_bytes,
                          mt_list **culprits, apr_pool_t *pool)
{
    for (int i = 0; i < MT_CULPRITS_PER_CASE; i++) {
        const mt_stored_culprit *stored = &from->culprits[i];
        int64_t weight = mt_shared_number(stored->weight);
        double share = (double)weight / (double)mt_max(from->total_weight, mt_max(weight, 1));
        if (100 * share < FEWEST_PERCENT || (kind == MT_KEPT && weight < LEAST_KEPT_WEIGHT) ||
            !*stored->location) {
            continue;
        }
        *(mt_culprit *)mt_list_add(pool, culprits, &mt_culprit_schema) = (mt_culprit){
            .location = READ_TEXT(stored->location),
            .function = READ_TEXT(stored->function),
            .package = READ_TEXT(stored->package),
            .package_kind = READ_TEXT(stored->package_kind),
            .advice = READ_TEXT(stored->advice),
            .kind = kind,
            .bytes = kind == MT_KEPT ? (int64_t)(share * (double)mt_max(kept_bytes, 0)) : weight,
            .percent = (int64_t)(100 * share + 0.5),
            .stack = read_stack(stored, pool)};
    }
}

void mt_case_read(const mt_cases *cases, int place, int64_t kept_bytes, mt_list **culprits,
                  apr_pool_t *pool)
{
    enum { TRIES = 100 }; /* a write takes a few microseconds */
    mt_case *copy = apr_palloc(pool, sizeof *copy);
    uint64_t route = MT_LOAD(cases->places[place].route);
    mt_evidence_kind kind = MT_LOAD(cases->places[place].kind) == MT_KEPT ? MT_KEPT : MT_AT_PEAK;
    for (int i = 0; i < TRIES; i++) {
        if (mt_read_whole(&cases->places[place].version, copy, &cases->cases[place],
                          sizeof *copy)) {
            mt_list *own = NULL;
            if (MT_LOAD(cases->places[place].route) == route) {
                read_culprits(copy, kind, kept_bytes, &own, pool);
            }
            mt_list_sort_down(own, offsetof(mt_culprit, percent));
            MT_EACH (const mt_culprit, culprit, own) {
                *(mt_culprit *)mt_list_add(pool, culprits, &mt_culprit_schema) = *culprit;
            }
            return;
        }
    }
}

void mt_cases_read(const mt_cases *cases, mt_list *routes, apr_time_t oldest, apr_pool_t *pool)
{
    MT_EACH (mt_route, route, routes) {
        if (route->verdict == MT_OK || route->verdict == MT_EXTERNAL) {
            continue;
        }
        uint64_t number = mt_row_number((mt_row_id){(uint32_t)route->row, route->epoch});
        int leak = route->verdict != MT_SPIKE ? mt_case_find(cases, number, MT_KEPT) : -1;
        int peak = route->spikes > 0 ? mt_case_find(cases, number, MT_AT_PEAK) : -1;
        if (peak >= 0 && route->exhausted > 0 &&
            !(cases->cases[peak].is_fatal && cases->cases[peak].time >= oldest)) {
            peak = -1;
        }
        if (leak >= 0) {
            mt_case_read(cases, leak, route->kept_bytes, &route->culprits, pool);
        }
        if (peak >= 0) {
            mt_case_read(cases, peak, 0, &route->culprits, pool);
        }
        if (leak >= 0 && peak >= 0) {
            mt_list_sort_down(route->culprits, offsetof(mt_culprit, bytes));
        }
    }
}
