/* What is measured for each request. Every output derives its columns from this one table. */
#ifndef MEMTRACK_BASE_MEASURES_H
#define MEMTRACK_BASE_MEASURES_H

#include "base/numbers.h"

typedef enum { MT_COUNT, MT_BYTES, MT_SIGNED_BYTES, MT_MICROS } mt_unit;

/* Only some of a route's requests have what an application reports. */
typedef enum { MT_MEASURED, MT_REPORTED } mt_measure_source;

/* X(constant, name, unit, source, title, meaning). Names are released: add rows at the end. */
#define MT_MEASURES(X)                                                                         \
    X(MT_PEAK_BYTES, peak_bytes, MT_BYTES, MT_MEASURED, "Peak",                                \
      "The most a request held at one time: heap, pools, buckets, mappings and interpreter")   \
    X(MT_POOL_BYTES, pool_bytes, MT_BYTES, MT_MEASURED, "Pool",                                \
      "The most a request's pool held, subpools included")                                     \
    X(MT_POOL_CALLS, pool_calls, MT_COUNT, MT_MEASURED, "Pool calls", "Pool allocations made") \
    X(MT_HEAP_BYTES, heap_bytes, MT_BYTES, MT_MEASURED, "Heap",                                \
      "Bytes allocated through malloc and its kin, freed or not")                              \
    X(MT_HEAP_CALLS, heap_calls, MT_COUNT, MT_MEASURED, "Heap calls",                          \
      "Allocating calls to malloc and its kin")                                                \
    X(MT_CONNECTION_BYTES, connection_bytes, MT_BYTES, MT_MEASURED, "Connection",              \
      "Bytes a request left in its connection's pool")                                         \
    X(MT_RSS_DELTA_BYTES, rss_delta_bytes, MT_SIGNED_BYTES, MT_MEASURED, "RSS change",         \
      "Change of the child's anonymous resident size across a request")                        \
    X(MT_VSIZE_DELTA_BYTES, vsize_delta_bytes, MT_SIGNED_BYTES, MT_MEASURED, "Virtual change", \
      "Change of the child's virtual size across a request")                                   \
    X(MT_GROWS, grows, MT_COUNT, MT_MEASURED, "Grows",                                         \
      "Times a request made the process take fresh memory from the kernel")                    \
    X(MT_RELEASES, releases, MT_COUNT, MT_MEASURED, "Releases",                                \
      "Times a request made the process give memory back to the kernel")                       \
    X(MT_APP_PEAK_BYTES, app_peak_bytes, MT_BYTES, MT_REPORTED, "App peak",                    \
      "The peak that the application reported")                                                \
    X(MT_APP_GC_RUNS, app_gc_runs, MT_COUNT, MT_REPORTED, "GC runs",                           \
      "Garbage collections that the application reported")                                     \
    X(MT_APP_GC_MICROS, app_gc_micros, MT_MICROS, MT_REPORTED, "GC time",                      \
      "Garbage-collection time that the application reported")                                 \
    X(MT_APP_OBJECTS, app_objects, MT_COUNT, MT_REPORTED, "Objects",                           \
      "Allocated objects that the application reported")                                       \
    X(MT_APP_PARTIAL, app_partial, MT_COUNT, MT_REPORTED, "Partial reports",                   \
      "Reports that the application sent before the request had ended")                        \
    X(MT_SUBPROCESS_PEAK_BYTES, subprocess_peak_bytes, MT_BYTES, MT_MEASURED, "Program",       \
      "The resident peak of the largest program that a request started and waited for")

typedef enum {
#define X(constant, name, unit, source, title, meaning) constant,
    MT_MEASURES(X)
#undef X
        MT_MEASURE_COUNT
} mt_measure;

/* A constant where the measure is one, so that a loop over all of them can be unrolled. */
static inline bool mt_is_reported(int measure)
{
#define X(constant, name, unit, source, title, meaning) \
    | (uint64_t)((source) == MT_REPORTED) << (constant)
    return (0 MT_MEASURES(X)) >> measure & 1;
#undef X
}

typedef struct {
    const char *name;
    mt_unit unit;
    const char *title;
    const char *meaning;
} mt_measure_info;

extern const mt_measure_info mt_measures[MT_MEASURE_COUNT];

/* The most memory that these figures, one for each measure, prove was needed at once. Where the
 * peak is not measured, the pool and the child's growth stand in for it. */
static inline int64_t mt_need_bytes(const int64_t *values)
{
    int64_t own = values[MT_PEAK_BYTES] != MT_ABSENT
                      ? values[MT_PEAK_BYTES]
                      : mt_max(values[MT_POOL_BYTES], values[MT_RSS_DELTA_BYTES]);
    return mt_max(own, mt_max(values[MT_APP_PEAK_BYTES], values[MT_SUBPROCESS_PEAK_BYTES]));
}

/* Peaks are counted in four buckets per doubling from 4 KiB up; the last takes all the rest. */
enum { MT_PEAK_BUCKETS = 81 };

static inline int mt_peak_bucket(int64_t bytes)
{
    if (bytes <= 4 * MT_KIB) {
        return 0;
    }
    uint64_t below = (uint64_t)bytes - 1;
    int octave = 63 - __builtin_clzll(below);
    int bucket = (octave - 12) * 4 + (int)((below >> (octave - 2)) & 3) + 1;
    return bucket < MT_PEAK_BUCKETS ? bucket : MT_PEAK_BUCKETS - 1;
}

/* The largest peak that falls in `bucket`. */
static inline int64_t mt_peak_bucket_limit(int bucket)
{
    return ((4 + bucket % 4) * MT_KIB) << (bucket / 4);
}

#endif
