/* One route's sums and maxima, over a sliding window and since the start, without locks. */
#ifndef MEMTRACK_STORE_TALLY_H
#define MEMTRACK_STORE_TALLY_H

#include "model/snapshot.h"
#include "store/shared.h"

/* The window is five whole slices and the one now filling, so it reaches up to a fifth further
 * back than asked, and never less far. */
enum { MT_SLICES = 6 };

enum {
    MT_TALLY_REQUESTS,
    MT_TALLY_OVERLAPPED,
    MT_TALLY_EXTERNAL,
    MT_TALLY_SPIKES,
    MT_TALLY_EXHAUSTED,
    MT_TALLY_GREEDY,
    MT_TALLY_APP_REPORTS,
    MT_TALLY_APP_OBJECT_REPORTS,
    MT_TALLY_SUMS,
    MT_TALLY_PEAKS = MT_TALLY_SUMS + MT_MEASURE_COUNT,
    MT_TALLY_COUNTS = MT_TALLY_PEAKS + MT_PEAK_BUCKETS
};

typedef struct {
    _Atomic uint64_t stamp; /* the period that the slice holds */
    _Atomic uint64_t ready; /* set to the stamp once the old counts are subtracted */
    _Atomic uint64_t maxima[MT_MEASURE_COUNT]; /* each tagged with its period */
    mt_word counts[MT_TALLY_COUNTS];
} mt_slice;

typedef struct {
    mt_slice total;
    mt_slice slices[MT_SLICES];
    mt_word counts_at_reset[MT_TALLY_COUNTS];
} mt_tally;

/* A time as a slice number (`stamp`), with the count of resets. */
typedef struct {
    uint64_t stamp;
    uint64_t resets;
} mt_period;

/* A reset moves every stamp far ahead, which empties all windows at once. */
mt_period mt_period_at(apr_time_t time, int64_t window_seconds, int64_t resets);

typedef enum {
    MT_OVER_WINDOW,
    MT_SINCE_RESET,
    MT_SINCE_START /* sums that never fall, for Prometheus */
} mt_extent_of_time;

/* An atomic addition stalls on a cache miss, so a cold row's lines are prefetched together. */
static inline void mt_tally_prefetch(const mt_tally *tally, mt_period now)
{
    MT_UNROLL
    for (size_t at = 0; at < offsetof(mt_slice, counts[MT_TALLY_PEAKS]); at += MT_CACHE_LINE) {
        __builtin_prefetch((const char *)&tally->slices[now.stamp % MT_SLICES] + at, 1);
        if (at + MT_CACHE_LINE > offsetof(mt_slice, counts)) {
            __builtin_prefetch((const char *)&tally->total + at, 1);
        }
    }
}

void mt_tally_add(mt_tally *tally, mt_period now, const mt_record *record);

/* Sets the row's counts, sums, maxima and peaks. */
void mt_tally_read(const mt_tally *tally, mt_period now, mt_extent_of_time extent, mt_route *route,
                   apr_pool_t *pool);

/* Over the window: one of the counts, and the most that one request needed. */
int64_t mt_tally_count(const mt_tally *tally, mt_period now, int index);
int64_t mt_tally_need_bytes(const mt_tally *tally, mt_period now);

/* Adds all of `from` to `to` and empties it. Nobody else may be writing `from`. */
void mt_tally_move(mt_tally *to, mt_tally *from, mt_period now);

void mt_tally_reset(mt_tally *tally);

#endif
