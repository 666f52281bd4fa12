#include "store/culprits.h"

#include <math.h>
#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "model/culprits.h"
#include "model/profile_groups.h"
#include "model/route.h"
#include "model/schema.h"

enum {
    MOST_CULPRITS = 4,
    /* A culprit needs this percentage of the score, and for a leak more than one sampled block,
     * since a single block that stays may be any cache. */
    FEWEST_PERCENT = 8,
    LEAST_KEPT_SCORE = 3 * MT_VOTE / 2
};

typedef struct {
    int64_t score;
    mt_scored_stack largest;
    const char *location;
} line;

static const char *printable(apr_pool_t *pool, const char *text)
{
    char clean[MT_LONGEST_FRAME_TEXT + 16];
    mt_store_text(clean, sizeof clean, text ? text : "");
    return *clean ? apr_pstrdup(pool, clean) : NULL;
}

static void add_frames(void *context, mt_frame *stored, apr_array_header_t *frames)
{
    const mt_segment *segment = context;
    apr_array_header_t *found = apr_array_make(frames->pool, 1, sizeof(mt_frame));
    mt_symbols_resolve_frame(segment->symbols, stored, found);
    MT_EACH (mt_frame, frame, found) {
        mt_frame_classify(frame, segment->own_paths, frames->pool);
        APR_ARRAY_PUSH(frames, const mt_frame *) = frame;
    }
}

/* False while its C frames are being symbolized. Once a culprit has been logged it must not vanish
 * from the page, so from then on only the blamed frame is waited for. */
static bool read_stack(const mt_stack_reader *reader, const mt_score_table *from,
                       mt_stored_id stack, mt_site *site)
{
    const mt_segment *segment = reader->context;
    mt_stack_read(reader, stack, site);
    for (int i = 0; i < site->depth; i++) {
        const mt_frame *frame = site->frames[i];
        bool is_bare = frame->binary && !frame->function && !frame->file;
        if (is_bare && (!from->is_logged || frame == mt_site_culprit(site)) &&
            mt_symbols_may_know(segment->symbols, frame)) {
            return false;
        }
    }
    return site->depth > 0;
}

static mt_stack_reader reader_of(const mt_segment *segment, apr_pool_t *pool)
{
    return (mt_stack_reader){&segment->scores->stacks, add_frames, (void *)segment,
                             apr_hash_make(pool)};
}

static mt_list *sum_by_line(const mt_stack_reader *reader, const mt_score_table *from,
                            apr_pool_t *pool)
{
    mt_list *lines = apr_array_make(pool, 1, sizeof(line));
    for (const mt_scored_stack *at = from->stacks; at < from->stacks + MT_SCORED_STACKS; at++) {
        mt_site site;
        if (at->score <= 0 || !read_stack(reader, from, at->stack, &site)) {
            continue;
        }
        const char *location = mt_frame_location(pool, mt_site_culprit(&site));
        line *own = NULL;
        MT_EACH (line, each, lines) {
            own = strcmp(each->location, location) ? own : each;
        }
        own = own ? own : apr_array_push(lines);
        *own = (line){own->score + mt_shared_number(at->score),
                      at->score > own->largest.score ? *at : own->largest, location};
    }
    mt_list_sort_down(lines, offsetof(line, score));
    return lines;
}

/* The texts come from a worker and may hold any bytes, so each is made printable. */
static void describe(const mt_segment *segment, const mt_site *site, mt_culprit *culprit,
                     apr_pool_t *pool)
{
    const mt_frame *blamed = mt_culprit_from_site(culprit, site, pool);
    const mt_binary *binary = blamed->file ? NULL : blamed->binary;
    const char *advice = binary ? mt_symbols_advice(segment->symbols, binary, pool) : NULL;
    if (advice) {
        culprit->advice = printable(
            pool, apr_psprintf(pool, "%s %s.", apr_filepath_name_get(binary->path), advice));
    }
    culprit->path = blamed->binary ? blamed->binary->path : blamed->file;
    culprit->location = printable(pool, culprit->location);
    culprit->function = printable(pool, culprit->function);
    culprit->package = printable(pool, culprit->package);
    MT_EACH (mt_call, call, culprit->stack) {
        *call = (mt_call){printable(pool, call->location), printable(pool, call->function),
                          printable(pool, call->package)};
    }
}

static bool copy_score_table(const mt_score_tables *scores, int place, mt_score_table *copy)
{
    uint64_t route = MT_LOAD(scores->places[place].route);
    return mt_read_patiently(&scores->places[place].version, copy, &scores->tables[place],
                             sizeof *copy) &&
           MT_LOAD(scores->places[place].route) == route;
}

/* `whole_bytes` is what the route keeps, or its highest peak; 0 if that is not known. */
static void query(const mt_stack_reader *reader, int place, int64_t whole_bytes, mt_list **culprits)
{
    const mt_segment *segment = reader->context;
    apr_pool_t *pool = apr_hash_pool_get(reader->known);
    mt_score_table copy;
    if (place < 0 || !copy_score_table(segment->scores, place, &copy)) {
        return;
    }
    bool is_leak = MT_LOAD(segment->scores->places[place].kind) == MT_KEPT;
    const mt_list *lines = sum_by_line(reader, &copy, pool);
    for (int i = 0; i < lines->nelts && i < MOST_CULPRITS; i++) {
        const line *each = mt_list_item(lines, i);
        double fraction = (double)each->score / (double)mt_max(copy.total_score, each->score);
        mt_site site;
        if (100 * fraction >= FEWEST_PERCENT && !(is_leak && each->score < LEAST_KEPT_SCORE) &&
            *each->location && read_stack(reader, &copy, each->largest.stack, &site)) {
            mt_culprit *culprit = mt_list_add(pool, culprits, &mt_culprit_schema);
            describe(segment, &site, culprit, pool);
            culprit->kind = is_leak ? MT_KEPT : MT_AT_PEAK;
            culprit->bytes = is_leak ? (int64_t)(fraction * (double)whole_bytes) : each->score;
            /* The samples may cover only the last part of a peak. */
            fraction = is_leak
                           ? fraction
                           : fmin(fraction, (double)each->score / (double)mt_max(whole_bytes, 1));
            culprit->percent = (int64_t)(100 * fraction + 0.5);
        }
    }
}

mt_list *mt_culprits_of_score_table(const mt_segment *segment, int place, apr_pool_t *pool)
{
    const mt_stack_reader reader = reader_of(segment, pool);
    mt_list *culprits = NULL;
    query(&reader, place, 0, &culprits);
    return culprits;
}

bool mt_culprit_of_stack(const mt_segment *segment, mt_stored_id stack, mt_culprit *culprit,
                         apr_pool_t *pool)
{
    static const mt_score_table named = {.is_logged = true};
    const mt_stack_reader reader = reader_of(segment, pool);
    mt_site site;
    if (!stack || !read_stack(&reader, &named, stack, &site)) {
        return false;
    }
    mt_schema_clear(&mt_culprit_schema, culprit);
    describe(segment, &site, culprit, pool);
    culprit->kind = MT_KEPT;
    return culprit->location != NULL;
}

void mt_culprits_read(const mt_segment *segment, mt_list *routes, apr_time_t oldest,
                      apr_pool_t *pool)
{
    const mt_stack_reader reader = reader_of(segment, pool);
    MT_EACH (mt_route, route, routes) {
        bool is_paused = mt_route_since_reload(route) == MT_RELOAD_PAUSED;
        if ((route->verdict == MT_OK && !is_paused) || route->verdict == MT_EXTERNAL) {
            continue;
        }
        uint64_t number = route->row == MT_OTHER_ROW
                              ? MT_OTHER_ROUTE
                              : mt_row_number((mt_row_id){(uint32_t)route->row, route->epoch});
        int leak =
            route->verdict != MT_SPIKE ? mt_score_table_find(segment->scores, number, MT_KEPT) : -1;
        int peak = route->spikes > 0 && !route->is_spike_fixed
                       ? mt_score_table_find(segment->scores, number, MT_AT_PEAK)
                       : -1;
        if (peak >= 0 && route->exhausted > 0 &&
            !(segment->scores->tables[peak].is_fatal &&
              segment->scores->tables[peak].time >= oldest)) {
            peak = -1;
        }
        query(&reader, leak, mt_max(route->kept_bytes, 0), &route->culprits);
        query(&reader, peak, mt_route_peak(route), &route->culprits);
        if (leak >= 0 && peak >= 0) {
            mt_list_sort_down(route->culprits, offsetof(mt_culprit, bytes));
        }
    }
}
