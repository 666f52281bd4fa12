#include "store/tally.h"

#include "model/route.h"

/* A maximum is one word: 16 bits of its period as a tag, then the value plus VALUE_BIAS. So a new
 * period needs no clearing that a writer could race with, and 0 means "never measured". */
enum { VALUE_BITS = 48 };
static const int64_t VALUE_BIAS = (int64_t)1 << (VALUE_BITS - 1);

MT_HOT mt_period mt_period_at(apr_time_t time, int64_t window_seconds, int64_t resets)
{
    const uint64_t stamps_per_reset = 1000003; /* odd, so the tags differ too */
    uint64_t slice = (uint64_t)(time / (apr_time_from_sec(window_seconds) / (MT_SLICES - 1)));
    return (mt_period){slice + (uint64_t)resets * stamps_per_reset, (uint64_t)resets};
}

static bool has_tag(uint64_t word, uint64_t tag)
{
    return word && word >> VALUE_BITS == (uint16_t)tag;
}

static int64_t maximum_in(const mt_slice *slice, int measure, uint64_t tag)
{
    uint64_t word = MT_LOAD(slice->maxima[measure]);
    int64_t biased = (int64_t)(word & (((uint64_t)1 << VALUE_BITS) - 1));
    return has_tag(word, tag) ? biased - VALUE_BIAS : MT_ABSENT;
}

/* False if it was that high already. */
static inline bool raise_maximum(mt_slice *slice, int measure, uint64_t tag, int64_t value)
{
    uint64_t word = tag << VALUE_BITS | (uint64_t)(mt_min(value, VALUE_BIAS - 1) + VALUE_BIAS);
    uint64_t seen = MT_LOAD(slice->maxima[measure]);
    while (word > seen || !has_tag(seen, tag)) {
        if (atomic_compare_exchange_weak(&slice->maxima[measure], &seen, word)) {
            return true;
        }
    }
    return false;
}

/* Whether the word has that tag, and a maximum that is neither negative nor below the value. */
static inline bool is_covered(uint64_t word, uint64_t tag, int64_t value)
{
    uint64_t own = word - (tag << VALUE_BITS | (uint64_t)VALUE_BIAS);
    return own < (uint64_t)VALUE_BIAS && (int64_t)own >= value;
}

static MT_APART void raise_maxima(mt_tally *tally, mt_slice *slice, int measure, mt_period now,
                                  int64_t value)
{
    if (raise_maximum(slice, measure, now.stamp, value)) {
        raise_maximum(&tally->total, measure, now.resets, value);
    }
}

/* Reuses a slice for a new period. The CAS's winner subtracts the counts that it read before, since
 * zeroing would lose what others add as soon as they see the new stamp. */
static MT_APART void begin_period(mt_slice *slice, uint64_t seen, uint64_t stamp)
{
    int64_t stale[MT_TALLY_COUNTS];
    for (int i = 0; i < MT_TALLY_COUNTS; i++) {
        stale[i] = MT_LOAD(slice->counts[i]);
    }
    /* Tags wrap after 65,536 periods, and a maximum that old must not pass for this period's. */
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        uint64_t word = atomic_load(&slice->maxima[measure]);
        if (has_tag(word, stamp) && atomic_load(&slice->stamp) == seen) {
            atomic_compare_exchange_strong(&slice->maxima[measure], &word, 0);
        }
    }
    if (atomic_compare_exchange_strong(&slice->stamp, &seen, stamp)) {
        for (int i = 0; i < MT_TALLY_COUNTS; i++) {
            if (stale[i]) {
                atomic_fetch_sub(&slice->counts[i], stale[i]);
            }
        }
        atomic_store(&slice->ready, stamp);
    }
}

static mt_slice *slice_for(mt_tally *tally, uint64_t stamp)
{
    mt_slice *slice = &tally->slices[stamp % MT_SLICES];
    uint64_t seen = atomic_load(&slice->stamp);
    if (seen != stamp) {
        begin_period(slice, seen, stamp);
    }
    return slice;
}

/* NULL if that period has nothing. */
static const mt_slice *slice_of(const mt_tally *tally, uint64_t stamp)
{
    const mt_slice *slice = &tally->slices[stamp % MT_SLICES];
    return atomic_load(&slice->ready) == stamp && MT_LOAD(slice->stamp) == stamp ? slice : NULL;
}

/* Most counts of most requests are 0, and an atomic addition costs as much as the rest. */
static inline void count(mt_tally *tally, mt_slice *slice, int index, int64_t amount)
{
    if (amount) {
        MT_ADD(slice->counts[index], amount);
        MT_ADD(tally->total.counts[index], amount);
    }
}

static MT_APART void count_unusual(mt_tally *tally, mt_slice *slice, const mt_record *record,
                                   bool has_report)
{
    count(tally, slice, MT_TALLY_EXTERNAL, record->external);
    count(tally, slice, MT_TALLY_SPIKES, record->spike);
    count(tally, slice, MT_TALLY_EXHAUSTED, record->exhausted);
    count(tally, slice, MT_TALLY_GREEDY, record->greedy);
    count(tally, slice, MT_TALLY_APP_REPORTS, has_report);
    count(tally, slice, MT_TALLY_APP_OBJECT_REPORTS, record->values[MT_APP_OBJECTS] != MT_ABSENT);
}

MT_HOT void mt_tally_add(mt_tally *tally, mt_period now, const mt_record *record)
{
    int64_t peak = record->values[MT_PEAK_BYTES];
    int peak_index = MT_TALLY_PEAKS + mt_peak_bucket(peak);
    __builtin_prefetch(&tally->total.counts[peak_index], 1);
    __builtin_prefetch(&tally->slices[now.stamp % MT_SLICES].counts[peak_index], 1);
    mt_slice *slice = slice_for(tally, now.stamp);
    bool has_report = false;
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        int64_t value = record->values[measure];
        if (value != MT_ABSENT) {
            count(tally, slice, MT_TALLY_SUMS + measure, value);
            if (MT_UNLIKELY(!is_covered(MT_LOAD(slice->maxima[measure]), now.stamp, value))) {
                raise_maxima(tally, slice, measure, now, value);
            }
            has_report |= mt_is_reported(measure);
        }
    }
    count(tally, slice, peak_index, peak != MT_ABSENT);
    count(tally, slice, MT_TALLY_OVERLAPPED, record->overlapped);
    if (MT_UNLIKELY(record->external | record->spike | record->exhausted | record->greedy |
                    has_report)) {
        count_unusual(tally, slice, record, has_report);
    }
    MT_ADD(slice->counts[MT_TALLY_REQUESTS], 1);
    MT_ADD(tally->total.counts[MT_TALLY_REQUESTS], 1);
}

static void read_slice(const mt_slice *slice, uint64_t tag, uint64_t *counts, mt_route *route)
{
    for (int i = 0; i < MT_TALLY_COUNTS; i++) {
        counts[i] += (uint64_t)MT_LOAD(slice->counts[i]);
    }
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        route->max[measure] = mt_max(route->max[measure], maximum_in(slice, measure, tag));
    }
}

static int64_t as_count(uint64_t count)
{
    return mt_max(mt_shared_number((int64_t)count), 0);
}

void mt_tally_read(const mt_tally *tally, mt_period now, mt_extent_of_time extent, mt_route *route,
                   apr_pool_t *pool)
{
    uint64_t counts[MT_TALLY_COUNTS] = {0};
    for (int i = 0; extent == MT_SINCE_RESET && i < MT_TALLY_COUNTS; i++) {
        counts[i] -= (uint64_t)MT_LOAD(tally->counts_at_reset[i]);
    }
    if (extent != MT_OVER_WINDOW) {
        read_slice(&tally->total, now.resets, counts, route);
    }
    for (uint64_t age = 0; extent == MT_OVER_WINDOW && age < MT_SLICES; age++) {
        const mt_slice *slice = slice_of(tally, now.stamp - age);
        if (slice) {
            read_slice(slice, now.stamp - age, counts, route);
        }
    }
    route->requests = as_count(counts[MT_TALLY_REQUESTS]);
    route->overlapped = as_count(counts[MT_TALLY_OVERLAPPED]);
    route->external_requests = as_count(counts[MT_TALLY_EXTERNAL]);
    route->spikes = as_count(counts[MT_TALLY_SPIKES]);
    route->exhausted = as_count(counts[MT_TALLY_EXHAUSTED]);
    route->greedy = as_count(counts[MT_TALLY_GREEDY]);
    route->app_reports = as_count(counts[MT_TALLY_APP_REPORTS]);
    route->app_object_reports = as_count(counts[MT_TALLY_APP_OBJECT_REPORTS]);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        bool is_measured = extent == MT_SINCE_START ? MT_LOAD(tally->total.maxima[measure]) != 0
                                                    : route->max[measure] != MT_ABSENT;
        route->sum[measure] = is_measured ? (int64_t)counts[MT_TALLY_SUMS + measure] : MT_ABSENT;
    }
    for (int bucket = 0; bucket < MT_PEAK_BUCKETS; bucket++) {
        int64_t requests = as_count(counts[MT_TALLY_PEAKS + bucket]);
        if (requests) {
            mt_route_add_peaks(route, pool, mt_peak_bucket_limit(bucket), requests);
        }
    }
}

int64_t mt_tally_count(const mt_tally *tally, mt_period now, int index)
{
    int64_t sum = 0;
    for (uint64_t age = 0; age < MT_SLICES; age++) {
        const mt_slice *slice = slice_of(tally, now.stamp - age);
        sum += slice ? as_count((uint64_t)MT_LOAD(slice->counts[index])) : 0;
    }
    return sum;
}

int64_t mt_tally_need_bytes(const mt_tally *tally, mt_period now)
{
    int64_t weight = 0;
    for (uint64_t age = 0; age < MT_SLICES; age++) {
        const mt_slice *slice = slice_of(tally, now.stamp - age);
        int64_t maxima[MT_MEASURE_COUNT];
        for (int measure = 0; slice && measure < MT_MEASURE_COUNT; measure++) {
            maxima[measure] = maximum_in(slice, measure, now.stamp - age);
        }
        weight = slice ? mt_max(weight, mt_need_bytes(maxima)) : weight;
    }
    return weight;
}

static void add_counts(mt_word *to, const mt_word *from)
{
    for (int i = 0; i < MT_TALLY_COUNTS; i++) {
        if (MT_LOAD(from[i])) {
            MT_ADD(to[i], MT_LOAD(from[i]));
        }
    }
}

static void add_slice(mt_slice *to, const mt_slice *from, uint64_t tag)
{
    add_counts(to->counts, from->counts);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (maximum_in(from, measure, tag) != MT_ABSENT) {
            raise_maximum(to, measure, tag, maximum_in(from, measure, tag));
        }
    }
}

static void empty_counts(mt_word *counts)
{
    for (int i = 0; i < MT_TALLY_COUNTS; i++) {
        MT_STORE(counts[i], 0);
    }
}

static void empty_slice(mt_slice *slice)
{
    empty_counts(slice->counts);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        MT_STORE(slice->maxima[measure], 0);
    }
}

void mt_tally_move(mt_tally *to, mt_tally *from, mt_period now)
{
    /* Later periods too: requests that ended after `now` was taken may have begun them. */
    for (uint64_t stamp = now.stamp - MT_SLICES + 1; stamp != now.stamp + MT_SLICES; stamp++) {
        const mt_slice *slice = slice_of(from, stamp);
        if (slice && !slice_of(to, stamp + MT_SLICES)) {
            add_slice(slice_for(to, stamp), slice, stamp);
        }
    }
    for (int i = 0; i < MT_SLICES; i++) {
        empty_slice(&from->slices[i]);
    }
    add_slice(&to->total, &from->total, now.resets);
    /* A maximum from before a reset still marks its sum as measured. */
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        atomic_compare_exchange_strong(&to->total.maxima[measure], &(uint64_t){0},
                                       MT_LOAD(from->total.maxima[measure]));
    }
    add_counts(to->counts_at_reset, from->counts_at_reset);
    empty_slice(&from->total);
    empty_counts(from->counts_at_reset);
}

void mt_tally_reset(mt_tally *tally)
{
    for (int i = 0; i < MT_TALLY_COUNTS; i++) {
        MT_STORE(tally->counts_at_reset[i], MT_LOAD(tally->total.counts[i]));
    }
}
