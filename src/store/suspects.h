/* Decides which requests have their stacks captured. A request's route is known only at its end,
 * but its URL is known at the start. So a route that is suspected or has spiked registers the URL
 * patterns that led to it, and a request that matches one gets its sampling policy from that
 * route's row. Any process may call these. */
#ifndef MEMTRACK_STORE_SUSPECTS_H
#define MEMTRACK_STORE_SUSPECTS_H

#include "store/segment.h"

/* At a request's start: completes a policy whose `greedy_bytes` is set. `record` has the method and
 * URL. A leak is sampled only on the side where it is suspected. */
void mt_suspects_find_orders(const mt_segment *segment, mt_side side, const char *vhost,
                             const mt_record *record, apr_time_t now, mt_orders *orders);

static inline bool mt_has_suspects(const mt_segment *segment)
{
    return MT_LOAD(segment->header->suspects.count) > 0;
}

/* Suspected or growing. */
static inline bool mt_side_is_suspected(const mt_row *row, mt_side side)
{
    mt_growth_answer answer = mt_row_answer(row, side);
    return answer.is_suspected || answer.verdict == MT_GROWTH_STEADY;
}

static inline bool mt_row_is_suspected(const mt_row *row)
{
    return mt_side_is_suspected(row, MT_IN_HTTPD) || mt_side_is_suspected(row, MT_IN_BACKEND);
}

/* Registers the URL of a counted request whose route is suspected or has spiked. The row is still
 * pinned. */
void mt_suspects_list(const mt_segment *segment, mt_row_id id, const mt_record *record);

static inline void mt_suspects_note(const mt_segment *segment, const mt_placing *place,
                                    const mt_record *record)
{
    if (MT_UNLIKELY(record->spike || MT_LOAD(place->row->was_suspected))) {
        mt_suspects_list(segment, place->id, record);
    }
}

/* The same for the routes that "(other)" sums. */
static inline void mt_suspects_note_spread(const mt_segment *segment,
                                           const mt_kept_status *kept_status,
                                           const mt_record *record)
{
    if (MT_UNLIKELY(kept_status->spread.requests)) {
        mt_suspects_list(segment, (mt_row_id){MT_OTHER_ROW, 0}, record);
    }
}

/* What the route seems to keep per request, in httpd or in its backend. */
int64_t mt_row_leak_bytes(const mt_row *row);

/* Whether a search round that began at `time` is still current: it lasts 10 minutes, or until a
 * reload or a reset. */
bool mt_round_holds(const mt_segment *segment, apr_time_t time, apr_time_t now);

#endif
