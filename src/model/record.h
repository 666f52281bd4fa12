/* One finished request, as it is handed to each store and log. */
#ifndef MEMTRACK_MODEL_RECORD_H
#define MEMTRACK_MODEL_RECORD_H

#include <apr_time.h>

#include "base/process.h"
#include "model/route_key.h"

/* The end of the year 9999. The logs cannot write a later time. */
#define MT_LATEST_RECORD_TIME (apr_time_from_sec(253402300800) - 1)

typedef struct {
    mt_route_key key;
    char url[MT_URL_SIZE];
    /* Empty, unless an agent of this backend measured the request. "The child" is then its worker.
     */
    char backend[MT_BACKEND_SIZE];
    apr_time_t time; /* when it ended */
    int64_t micros;
    int64_t pid;
    int64_t status;
    int64_t values[MT_MEASURE_COUNT]; /* MT_ABSENT where not measured */
    mt_process_size size;             /* the child's, afterwards */
    int64_t kept_bytes; /* what this child holds for the route, this request included */
    bool size_read;     /* false: `size` is a recent reading and the deltas are 0 */
    bool overlapped;    /* another request ran in the child meanwhile */
    bool external;      /* the work ran in another process, and no agent measured it */
    bool exhausted;     /* its interpreter ended it at the memory limit */
    bool spike;         /* that, or it peaked at MemTrackGreedy or above */
    bool greedy;        /* a spike, or it ran alone and left the child markedly larger */
} mt_record;

/* Sets `spike`. The pool's bytes serve as a lower bound where the peak is not measured. */
static inline void mt_record_judge(mt_record *record, int64_t greedy_bytes)
{
    const int64_t *values = record->values;
    int64_t own = mt_max(values[MT_PEAK_BYTES], values[MT_POOL_BYTES]);
    record->spike =
        record->exhausted || mt_max(own, values[MT_SUBPROCESS_PEAK_BYTES]) >= greedy_bytes;
}

#endif
