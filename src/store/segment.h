/* The shared segment: its layout, and what is written to it as a whole. See shared.h. */
#ifndef MEMTRACK_STORE_SEGMENT_H
#define MEMTRACK_STORE_SEGMENT_H

#include "growth/retire.h"
#include "store/backends.h"
#include "store/score_tables.h"
#include "store/children.h"
#include "store/inspections.h"
#include "store/largest.h"
#include "store/profile_table.h"
#include "store/ring.h"
#include "store/symbols.h"
#include "store/table.h"
#include "store/tickets.h"
#include "store/traces.h"

enum { MT_WORST = 20, MT_GENERATIONS = 32 };

/* Messages that every child could log. Only the first does, once in each generation. */
typedef enum {
    MT_ONCE_PROBES,
    MT_ONCE_GCSTAT_LOG,
    MT_ONCE_URL_LOG,
    MT_ONCE_STATE,
    MT_ONCE_TOPICS
} mt_once_topic;

/* The part whose size is fixed. */
typedef struct {
    mt_word since; /* the start or the last reset, in microseconds */
    mt_word resets;
    mt_suspects_state suspects;
    mt_inspection_turn inspection_turn;
    mt_word demand_since, demand_until; /* the start and end of a profile on demand */
    mt_word demand_route;               /* its route's id; 0 for all */
    mt_word demand_is_cpu;
    mt_rank_floor worst_floor;
    mt_largest largest;
    _Alignas(64) mt_table_state table;
    mt_word app_reports_refused;
    mt_word dropped_log_lines;
    mt_word waiting_log_lines; /* buffered in the collector, and lost if it is killed */
    mt_word said[MT_ONCE_TOPICS];
    mt_worst_place worst[MT_WORST];
    mt_deaths deaths;
    mt_retirements retirements;
    mt_word is_ledger_contradicted; /* some ledger has exceeded its worker's real size */
    mt_word generation_count;
    mt_generation generations[MT_GENERATIONS];
    mt_series anon_series, kept_series;
    mt_gauge_names route_gauge_names, server_gauge_names;
    mt_gauge_values server_gauges;
    /* By worker index: the id that last sent a profile sample. */
    uint64_t profiled_workers[MT_WORKERS];
} mt_header;

/* The settings that fix the segment's layout. A reload that changes one makes a new segment. */
typedef struct {
    int64_t window_seconds;
    int64_t max_routes;
    int64_t child_slots;
    int64_t running_slots; /* in each child's */
} mt_shape;

/* Pointers into the segment. They are private to each process, and children inherit them. */
typedef struct {
    mt_shape shape;
    apr_time_t started;
    mt_header *header;
    mt_table table;
    mt_children children;
    mt_profile_table *profile;
    mt_traces *traces;
    _Atomic uint64_t *stems; /* see suspects.h */
    mt_score_tables *scores;
    mt_ring *ring;
    mt_tickets *tickets;
    mt_backends *backends;
    mt_symbols *symbols;
    mt_inspections *inspections;
    const apr_array_header_t *own_paths; /* the operator's, as for mt_blame; or NULL */
} mt_segment;

size_t mt_segment_size(const mt_shape *shape);

/* `memory` is that many bytes, zeroed. */
void mt_segment_init(mt_segment *segment, const mt_shape *shape, void *memory, uint64_t seed,
                     apr_time_t now);

mt_period mt_segment_period(const mt_segment *segment, apr_time_t time);

/* The earliest time that is within the window and since the last reset. */
apr_time_t mt_segment_oldest(const mt_segment *segment, apr_time_t now);

/* The row in which a request was counted, still pinned. */
typedef struct {
    mt_row_id id;
    mt_row *row;
} mt_placing;

/* Adds a finished request, and may fold its route. The caller then finishes with the row and
 * calls mt_table_unpin. */
mt_placing mt_segment_record(const mt_segment *segment, mt_record *record,
                             const mt_row_priority *priority);

/* Records the index of the destination of the row's latest request. */
static inline void mt_row_set_destination(const mt_placing *place, int64_t destination)
{
    if (place->id.row != MT_OTHER_ROW && MT_LOAD(place->row->destination) != destination + 1) {
        MT_STORE(place->row->destination, destination + 1);
    }
}

/* Applies what a worker of that pool has sent about a pinned row. A worker from before a reload
 * (not `is_current`) may run old code, so it does not affect the verdict. */
static inline void mt_segment_note_kept(const mt_segment *segment, mt_row *row, int pool,
                                        bool is_current, const mt_kept_status *kept_status,
                                        apr_time_t now)
{
    mt_side side = pool == MT_HTTPD_POOL ? MT_IN_HTTPD : MT_IN_BACKEND;
    if (is_current && (kept_status->is_inspectable || kept_status->gains.requests)) {
        bool is_inspected = kept_status->is_inspectable &&
                            mt_pool_note_inspectable(&segment->inspections->pools[pool]);
        mt_inspected_route_weigh(&row->inspected[side], is_inspected, kept_status->kept_bytes);
    }
    if (is_current && kept_status->gains.requests) {
        mt_row_add_gains(row, side, &kept_status->gains, now);
    }
    if (is_current && kept_status->spread.requests) {
        mt_row_add_gains(&segment->table.rows[MT_OTHER_ROW], side, &kept_status->spread, now);
    }
    if (kept_status->is_contradicted) {
        MT_STORE(segment->header->is_ledger_contradicted, true);
    }
    mt_raise(&row->kept_bytes, kept_status->kept_bytes);
}

/* Adds a validated sample to the profile, if its route is being profiled. `sample->route` is an
 * mt_row_number, and `worker` is as for mt_profile_table_add. */
void mt_segment_profile(const mt_segment *segment, const mt_sample *sample, int32_t worker,
                        apr_time_t now);

/* Empties the window, the totals that people see, and the lists. What routes keep, and the
 * counters for Prometheus, stay. */
void mt_segment_reset(const mt_segment *segment, apr_time_t now);

/* True for the first caller with this topic in this generation. */
bool mt_segment_is_first(const mt_segment *segment, mt_once_topic topic, int generation);
bool mt_segment_was_said(const mt_segment *segment, mt_once_topic topic, int generation);

/* In the parent only, at the start and at each reload. Each growing route is then tested again. */
void mt_segment_add_generation(const mt_segment *segment, mt_generation generation);

/* The latest that was added. */
int64_t mt_segment_generation(const mt_segment *segment);

#endif
