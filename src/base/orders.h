/* What a worker is told to find out about a request, and what it then reports. Both are plain
 * data, since they pass between processes. */
#ifndef MEMTRACK_BASE_ORDERS_H
#define MEMTRACK_BASE_ORDERS_H

#include "base/stack.h"

/* All zero for a request that is not to be looked into. */
typedef struct {
    int64_t greedy_bytes;     /* a request that peaks at this has its peak explained */
    int64_t spike_from_bytes; /* stacks are taken once it holds this; 0 lets the worker choose */
    int64_t leak_interval;    /* the mean gap between samples of what may be kept; 0 for none */
    int64_t leak_bytes;       /* what its route seems to keep per request */
    int64_t leak_age;         /* samples are to last this many of its requests to count as kept */
    int64_t suspect;          /* which route that is */
    int64_t ledger_interval;  /* a finer gap for the ledger's own samples; 0 for the usual one */
    int64_t profile_interval; /* the mean gap between samples for the profile; 0 for none */
} mt_orders;

typedef enum { MT_KEPT, MT_AT_PEAK, MT_EVIDENCE_KINDS } mt_evidence_kind;

/* A report is about one peak, or about what a few requests of a route went on to keep. */
enum { MT_STACKS_PER_REPORT = 16 };

/* One stack of a report. Only its first mt_evidence_size bytes are sent. */
typedef struct {
    uint64_t route;      /* as the worker was told it */
    int64_t suspect;     /* from the orders under which kept bytes were sampled */
    uint64_t report;     /* the same in all of one report */
    int64_t kind;        /* an mt_evidence_kind */
    int64_t bytes;       /* held from this stack */
    int64_t total_bytes; /* held from all stacks, listed or not */
    int64_t samples;     /* on which that total rests */
    int64_t age;         /* of kept bytes: the requests of the route that they have lasted */
    int64_t is_fatal;    /* of a peak: the request died of it, at its memory limit */
    mt_stack stack;
} mt_evidence;

static inline size_t mt_evidence_size(const mt_evidence *evidence)
{
    return offsetof(mt_evidence, stack) + mt_stack_size(&evidence->stack);
}

/* Whether `size` bytes from another process can be used as one. */
static inline bool mt_evidence_is_sound(const mt_evidence *evidence, size_t size)
{
    const int64_t most_bytes = (int64_t)1 << 46;
    return size > offsetof(mt_evidence, stack) && size <= sizeof *evidence &&
           mt_stack_is_sound(&evidence->stack, size - offsetof(mt_evidence, stack)) &&
           evidence->kind >= 0 && evidence->kind < MT_EVIDENCE_KINDS && evidence->samples > 0 &&
           evidence->age >= 0 && evidence->age < INT32_MAX && evidence->bytes > 0 &&
           evidence->bytes <= evidence->total_bytes && evidence->total_bytes < most_bytes;
}

#endif
