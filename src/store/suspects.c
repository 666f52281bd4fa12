#include "store/suspects.h"

#include <string.h>

#include "store/fixes.h"

static const apr_interval_time_t ROUND = apr_time_from_sec(600);

enum {
    /* The sampling interval is half the leak per request, widened so that a request takes at most
     * this many stacks. */
    STACKS_PER_REQUEST = 32,
    /* Until samples cover 3/4 of a peak, capture starts at 1/16 of it, for up to TRIES spikes. */
    EARLY_PART = 16,
    TRIES = 4,
    /* After this many requests whose paths matched no pattern, a route registers their first
     * folder, and after that many, any path. */
    STRANGERS_FOR_FOLDER = 16,
    STRANGERS_FOR_ANY = 64,
    LISTING_GAP_MICROS = 500, /* a busy route need not register with every request */
    WAYS = 4                  /* the table is 4-way set associative */
};

typedef enum { WHOLE_PATH, FIRST_FOLDER, ANY_PATH, WIDTHS } width;

/* An entry is 32 bits of the pattern's hash, the low 16 bits of the row's epoch, and the row. */
static const uint64_t TAG = (uint64_t)UINT32_MAX << 32;

static uint64_t entry_for(uint64_t stem, mt_row_id id)
{
    return (stem & TAG) | (uint32_t)(id.epoch << 16) | id.row;
}

/* A segment with a digit in it is likely an id, so it matches any such segment. */
static void hash_stems(const char *vhost, const mt_record *record, uint64_t seed,
                       uint64_t stems[WIDTHS])
{
    uint64_t hash = mt_hash(seed, vhost, strlen(vhost));
    hash = mt_hash(hash, record->key.method, strlen(record->key.method));
    stems[ANY_PATH] = stems[FIRST_FOLDER] = hash;
    for (const char *at = record->url; *at && *at != '?';) {
        size_t length = 1 + strcspn(at + 1, "/?");
        hash = mt_hash(hash, at, strcspn(at, "0123456789") < length ? 1 : length);
        stems[FIRST_FOLDER] = at == record->url && at[length] == '/' ? hash : stems[FIRST_FOLDER];
        at += length;
    }
    stems[WHOLE_PATH] = mt_hash(hash, "?", 1);
}

static _Atomic uint64_t *places_of(const mt_segment *segment, uint64_t stem)
{
    return &segment->stems[stem % (MT_STEMS / WAYS) * WAYS];
}

static _Atomic uint64_t *find(const mt_segment *segment, uint64_t stem)
{
    _Atomic uint64_t *places = places_of(segment, stem);
    for (int i = 0; i < WAYS; i++) {
        if (MT_LOAD(places[i]) && !((MT_LOAD(places[i]) ^ stem) & TAG)) {
            return &places[i];
        }
    }
    return NULL;
}

static void set(const mt_segment *segment, _Atomic uint64_t *place, uint64_t entry)
{
    if (MT_LOAD(*place) != entry) {
        MT_ADD(segment->header->suspects.count, !!entry - !!atomic_exchange(place, entry));
    }
}

static void add(const mt_segment *segment, uint64_t stem, mt_row_id id, apr_time_t now)
{
    _Atomic uint64_t *place = find(segment, stem), *places = places_of(segment, stem);
    for (int i = 0; i < WAYS && !place; i++) {
        place = MT_LOAD(places[i]) ? NULL : &places[i];
    }
    set(segment, place ? place : &places[now % WAYS], entry_for(stem, id));
}

bool mt_round_holds(const mt_segment *segment, apr_time_t time, apr_time_t now)
{
    return time > MT_LOAD(segment->header->suspects.renewed_at) && time > now - ROUND;
}

int64_t mt_row_leak_bytes(const mt_row *row)
{
    return mt_shared_number(mt_max(mt_max(MT_LOAD(row->growth.bytes_per_request), 1),
                                   MT_LOAD(row->backend_growth.bytes_per_request)));
}

/* The minimum age of leak samples, in requests. If none has arrived for a whole round, it drops to
 * a quarter. */
static int64_t wanted_age(const mt_segment *segment, const mt_suspicion *suspicion, apr_time_t now)
{
    apr_time_t said_at = MT_LOAD(suspicion->leak_age_at);
    int64_t age = mt_shared_number(MT_LOAD(suspicion->leak_age));
    return said_at <= MT_LOAD(segment->header->suspects.renewed_at) ? 0
           : mt_round_holds(segment, said_at, now)                  ? age
                                                                    : age / 4;
}

static void order_leak(const mt_segment *segment, const mt_row *row, mt_side side, apr_time_t now,
                       mt_orders *orders)
{
    int64_t heap_bytes = mt_max(mt_shared_number(MT_LOAD(row->suspicion.heap_bytes)), 0);
    const mt_growth_state *growth = mt_row_rule(row, side);
    orders->is_suspected = mt_side_is_suspected(row, side);
    /* Once a holder is known, the allocating lines add nothing, so no stacks are taken. */
    if (!orders->is_suspected || !mt_growth_is_suspected(growth) ||
        MT_LOAD(row->inspected[side].has_holder)) {
        return;
    }
    orders->ledger_interval = mt_growth_sampling_interval(growth, heap_bytes);
    if (mt_inspected_doubts_rule(&row->inspected[side], growth)) {
        return;
    }
    ptrdiff_t place = row - segment->table.rows;
    orders->suspect = place == MT_OTHER_ROW ? MT_OTHER_SUSPECT : place;
    orders->leak_age = wanted_age(segment, &row->suspicion, now);
    orders->leak_bytes = mt_max(mt_shared_number(MT_LOAD(growth->bytes_per_request)), 1);
    orders->leak_interval = mt_max((orders->leak_bytes + 1) / 2, heap_bytes / STACKS_PER_REQUEST);
}

/* The size from which a request's stacks are captured. Once a peak is explained, that is 25 % above
 * it. It is at most half of MemTrackGreedy where other routes share the path, since their spikes
 * are new, and after a death at the memory limit, since each has its own culprit. */
static int64_t spike_from_bytes(const mt_suspicion *suspicion, int64_t greedy_bytes)
{
    int64_t peak = mt_max(mt_shared_number(MT_LOAD(suspicion->peak_bytes)), 0);
    bool is_open =
        MT_LOAD(suspicion->explained_bytes) < peak / 4 * 3 && MT_LOAD(suspicion->spikes) <= TRIES;
    int64_t bytes = is_open ? peak / EARLY_PART : peak / 4 * 5;
    return MT_LOAD(suspicion->captures_all) ? mt_min(bytes, greedy_bytes / 2) : bytes;
}

void mt_suspects_find_orders(const mt_segment *segment, mt_side side, const char *vhost,
                             const mt_record *record, apr_time_t now, mt_orders *orders)
{
    uint64_t stems[WIDTHS];
    hash_stems(vhost, record, segment->table.seed, stems);
    for (width at = WHOLE_PATH; at < WIDTHS; at++) {
        _Atomic uint64_t *place = find(segment, stems[at]);
        if (!place) {
            continue;
        }
        uint64_t entry = MT_LOAD(*place);
        const mt_row *row = &segment->table.rows[(uint16_t)entry % mt_table_rows(&segment->table)];
        bool is_same = (uint16_t)(entry >> 16) == (uint16_t)mt_row_epoch(row);
        bool is_suspected = is_same && mt_row_is_suspected(row);
        bool has_spiked = is_same && at == WHOLE_PATH &&
                          mt_round_holds(segment, MT_LOAD(row->suspicion.peak_round), now);
        if (has_spiked) {
            orders->spike_from_bytes = spike_from_bytes(&row->suspicion, orders->greedy_bytes);
        }
        if (is_suspected) {
            order_leak(segment, row, side, now, orders);
            return;
        }
        if (!has_spiked) {
            set(segment, place, 0);
        }
    }
}

static void note_spike(const mt_segment *segment, mt_suspicion *suspicion, const mt_record *record)
{
    int64_t peak = mt_need_bytes(record->values);
    if (!mt_round_holds(segment, MT_LOAD(suspicion->peak_round), record->time)) {
        MT_STORE(suspicion->peak_bytes, 0);
        MT_STORE(suspicion->explained_bytes, 0);
        MT_STORE(suspicion->peak_round, record->time);
    }
    if (peak / 5 * 4 > MT_LOAD(suspicion->peak_bytes)) {
        MT_STORE(suspicion->spikes, 0);
    }
    mt_raise(&suspicion->peak_bytes, peak);
    MT_ADD(suspicion->spikes, 1);
    MT_STORE(suspicion->captures_all, strchr(record->key.route, '?') || record->exhausted);
}

/* The narrowest pattern that the route's next requests are likely to match. */
static width width_for(const mt_segment *segment, mt_suspicion *suspicion,
                       const uint64_t stems[WIDTHS])
{
    for (width at = WHOLE_PATH; at < WIDTHS; at++) {
        if (find(segment, stems[at])) {
            return at;
        }
    }
    int64_t strangers = MT_ADD(suspicion->strangers, 1);
    return strangers >= STRANGERS_FOR_ANY      ? ANY_PATH
           : strangers >= STRANGERS_FOR_FOLDER ? FIRST_FOLDER
                                               : WHOLE_PATH;
}

void mt_suspects_list(const mt_segment *segment, mt_row_id id, const mt_record *record)
{
    enum { AVERAGED = 8 };
    mt_row *row = &segment->table.rows[id.row];
    mt_suspicion *suspicion = &row->suspicion;
    bool seeks_leak =
        mt_row_is_suspected(row) &&
        (uint64_t)record->time - (uint64_t)MT_LOAD(suspicion->listed_at) >= LISTING_GAP_MICROS;
    bool seeks_peak = record->spike && id.row != MT_OTHER_ROW;
    if (!seeks_peak && !seeks_leak) {
        return;
    }
    uint64_t stems[WIDTHS];
    hash_stems(record->key.vhost, record, segment->table.seed, stems);
    if (seeks_peak) {
        note_spike(segment, suspicion, record);
        mt_fix_note_spike(row, record->time);
        add(segment, stems[WHOLE_PATH], id, record->time);
    }
    if (seeks_leak) {
        MT_STORE(suspicion->listed_at, record->time);
        int64_t latest = mt_max(record->values[MT_HEAP_BYTES], 0);
        int64_t mean = mt_max(mt_shared_number(MT_LOAD(suspicion->heap_bytes)), 0);
        MT_STORE(suspicion->heap_bytes, mean ? mean + (latest - mean) / AVERAGED : latest);
        width narrowest = id.row == MT_OTHER_ROW ? ANY_PATH : width_for(segment, suspicion, stems);
        add(segment, stems[narrowest], id, record->time);
    }
}
