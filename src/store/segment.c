#include "store/segment.h"

#include <apr_strings.h>

/* A bump allocator, aligned to cache lines. From a base of 0 it only computes the size. */
static void *take(uintptr_t *next, size_t size)
{
    uintptr_t part = APR_ALIGN(*next, MT_CACHE_LINE);
    *next = part + size;
    return (void *)part;
}

static uintptr_t lay_out(mt_segment *segment, uintptr_t next)
{
    const mt_shape *shape = &segment->shape;
    mt_table *table = &segment->table;
    mt_children *children = &segment->children;
    size_t index_size = 1;
    while (index_size < (size_t)shape->max_routes * MT_INDEX_PER_ROUTE) {
        index_size *= 2;
    }
    table->max_routes = (uint32_t)shape->max_routes;
    table->index_mask = index_size - 1;
    table->names.count = (table->max_routes + MT_NAMES_PER_FOLDER) * (size_t)MT_NAMES_PER_ROUTE;
    children->count = (int)shape->child_slots;
    children->running_count = (int)shape->running_slots;

    /* Every request touches the ring's last members and the header's first, so they are
     * adjacent. */
    segment->ring = take(&next, sizeof *segment->ring);
    segment->header = take(&next, sizeof(mt_header));
    table->index = take(&next, (index_size + MT_INDEX_PROBES) * sizeof *table->index);
    table->names.entries = take(&next, table->names.count * sizeof *table->names.entries);
    table->rows = take(&next, (table->max_routes + (size_t)1) * sizeof *table->rows);
    children->slots =
        take(&next, (size_t)children->count * mt_child_slot_size(children->running_count));
    segment->profile = take(&next, sizeof *segment->profile);
    segment->traces = take(&next, sizeof *segment->traces);
    segment->stems = take(&next, MT_STEMS * sizeof *segment->stems);
    segment->scores = take(&next, sizeof *segment->scores);
    segment->tickets = take(&next, sizeof *segment->tickets);
    segment->backends = take(&next, sizeof *segment->backends);
    segment->symbols = take(&next, sizeof *segment->symbols);
    segment->inspections = take(&next, sizeof *segment->inspections);
    return next;
}

size_t mt_segment_size(const mt_shape *shape)
{
    return lay_out(&(mt_segment){.shape = *shape}, 0) + MT_CACHE_LINE;
}

void mt_segment_init(mt_segment *segment, const mt_shape *shape, void *memory, uint64_t seed,
                     apr_time_t now)
{
    segment->shape = *shape;
    segment->started = now;
    lay_out(segment, (uintptr_t)memory);
    segment->table.seed = segment->table.names.seed = seed;
    segment->table.state = &segment->header->table;
    segment->children.deaths = &segment->header->deaths;
    MT_STORE(segment->header->since, now);
}

mt_period mt_segment_period(const mt_segment *segment, apr_time_t time)
{
    return mt_period_at(time, segment->shape.window_seconds, MT_LOAD(segment->header->resets));
}

apr_time_t mt_segment_oldest(const mt_segment *segment, apr_time_t now)
{
    return mt_max(now - apr_time_from_sec(segment->shape.window_seconds),
                  mt_min(MT_LOAD(segment->header->since), now));
}

MT_HOT mt_placing mt_segment_record(const mt_segment *segment, mt_record *record,
                                    const mt_row_priority *priority)
{
    mt_header *header = segment->header;
    mt_period now = mt_segment_period(segment, record->time);
    apr_time_t oldest = mt_segment_oldest(segment, record->time);
    mt_row_id id = mt_table_pin(&segment->table, &record->key, priority, now);
    mt_row *row = &segment->table.rows[id.row];
    mt_tally_add(&row->tally, now, record);
    int64_t bytes = mt_need_bytes(record->values);
    if (MT_UNLIKELY(!mt_is_below(&row->worst_floor, bytes, oldest) ||
                    !mt_is_below(&header->worst_floor, bytes, oldest))) {
        mt_worst_offer(&row->worst_floor, row->worst, MT_WORST_PER_ROUTE, record, id, oldest);
        mt_worst_offer(&header->worst_floor, header->worst, MT_WORST, record, id, oldest);
    }
    return (mt_placing){id, row};
}

/* Any child can write to the row, so its texts may be unterminated. */
static mt_route_key key_of(const mt_table *table, mt_row_id id)
{
    mt_route_key key = {MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER};
    if (id.row != MT_OTHER_ROW && mt_table_pin_again(table, id)) {
        const mt_route_key *shared = &table->rows[id.row].key;
        apr_cpystrn(key.vhost, shared->vhost, sizeof key.vhost);
        apr_cpystrn(key.method, shared->method, sizeof key.method);
        apr_cpystrn(key.handler, shared->handler, sizeof key.handler);
        apr_cpystrn(key.route, shared->route, sizeof key.route);
        mt_table_unpin(table, id);
    }
    return key;
}

void mt_segment_profile(const mt_segment *segment, const mt_sample *sample, int32_t worker,
                        apr_time_t now)
{
    const mt_route_key key = key_of(&segment->table, mt_row_numbered(sample->route));
    uint64_t demanded = (uint64_t)MT_LOAD(segment->header->demand_route);
    bool is_wanted =
        sample->reasons & MT_PROFILE_ALWAYS || !demanded || demanded == mt_route_key_id(&key);
    mt_profile_table_add(segment->profile, sample, is_wanted ? &key : NULL, worker, now);
}

void mt_segment_reset(const mt_segment *segment, apr_time_t now)
{
    mt_header *header = segment->header;
    MT_STORE(header->since, now);
    MT_STORE(header->suspects.renewed_at, now);
    MT_ADD(header->resets, 1);
    for (uint32_t i = 0; i < mt_table_rows(&segment->table); i++) {
        mt_tally_reset(&segment->table.rows[i].tally);
        mt_row_forget_requests(&segment->table.rows[i]);
    }
    mt_largest_reset(&header->largest);
    mt_gauge_names_empty(&header->route_gauge_names);
    mt_names_empty(&segment->table.names);
    mt_backends_reset(segment->backends);
    mt_profile_table_reset(segment->profile);
}

bool mt_segment_was_said(const mt_segment *segment, mt_once_topic topic, int generation)
{
    return MT_LOAD(segment->header->said[topic]) > generation;
}

bool mt_segment_is_first(const mt_segment *segment, mt_once_topic topic, int generation)
{
    int64_t seen = MT_LOAD(segment->header->said[topic]);
    return seen <= generation &&
           atomic_compare_exchange_strong(&segment->header->said[topic], &seen, generation + 1);
}

void mt_segment_add_generation(const mt_segment *segment, mt_generation generation)
{
    mt_header *header = segment->header;
    header->generations[(uint64_t)MT_LOAD(header->generation_count) % MT_GENERATIONS] = generation;
    atomic_fetch_add(&header->generation_count, 1);
    MT_STORE(header->suspects.renewed_at, apr_time_now());
    MT_STORE(header->retirements.has_fitted, false);
    MT_STORE(header->retirements.born_large, 0);
    for (uint32_t i = 0; i < mt_table_rows(&segment->table); i++) {
        mt_growth_reload(&segment->table.rows[i].growth);
    }
}

int64_t mt_segment_generation(const mt_segment *segment)
{
    uint64_t count = (uint64_t)atomic_load(&segment->header->generation_count);
    return segment->header->generations[(count - 1) % MT_GENERATIONS].generation;
}
