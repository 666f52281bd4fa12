/* The one message in which a stack leaves a worker, for a culprit or for a profile. It is plain
 * data, since it passes between processes. */
#ifndef MEMTRACK_BASE_SAMPLE_H
#define MEMTRACK_BASE_SAMPLE_H

#include "base/stack.h"

/* What a sample's weight measures. It is in bytes, except where it says otherwise. */
typedef enum {
    /* For culprits. */
    MT_KEPT,    /* still held, many requests later */
    MT_AT_PEAK, /* held at a request's peak */
    /* For the memory profile: allocated by one request. */
    MT_HEAP,
    MT_POOL,
    MT_BUCKET,
    MT_MAPPING,
    MT_SCRIPT,
    MT_RETAINED, /* only an update of `retained`: it has no route, stack or weight */
    /* For the CPU profile: microseconds of one request. */
    MT_CPU_IN_CODE,
    MT_CPU_IN_GC,
    MT_SAMPLE_KINDS
} mt_sample_kind;

enum {
    MT_CULPRIT_KINDS = MT_HEAP,
    MT_STACKS_PER_BATCH = 16,
    MT_CPU_INTERVAL_MICROS = 10000,
    MT_LABEL_SIZE = 120,
    MT_SIGHTINGS = 4096,       /* strings that are remembered, to see whether they come again */
    MT_SHOWN_STRING_BYTES = 16 /* enough to know one by, and too little for most keys and tokens */
};

/* The samples for a culprit come in batches: the largest stacks of one peak, or of what a few
 * requests went on to keep. Every sample of a batch carries this header. */
typedef struct {
    uint64_t id;
    int64_t suspect;     /* from the orders under which kept bytes were sampled */
    int64_t total_bytes; /* held from all stacks, listed or not */
    int64_t blocks;      /* the sampled blocks on which that total rests */
    int64_t age;         /* of kept bytes: the requests of the route that they have lasted */
    int64_t is_fatal;    /* of a peak: the request died of it, at its memory limit */
} mt_batch;

/* Only its first mt_sample_size bytes are sent. */
typedef struct {
    uint64_t route; /* as the worker was told it */
    int64_t kind;   /* an mt_sample_kind */
    int64_t weight;
    mt_batch batch;

    /* The rest, but for the stack, is for profiles. `reasons` and `epoch` are from the orders. */
    uint16_t reasons, epoch;
    uint16_t size_bits; /* the blocks' size class is 1 << size_bits; 0 if it is not known */
    int64_t interval, count, at_peak_bytes;
    struct {
        uint32_t site; /* the worker's own number for this route, stack and labels; 0 for none */
        uint32_t is_pending; /* it has blocks that may yet prove to be reachable */
        int64_t bytes;       /* what it now holds from there, of all requests so far */
    } retained;
    char class_name[MT_LABEL_SIZE]; /* an object's class, or a pool's tag */
    /* Describes a string that was copied more than once. An agent sends its hash and its length in
     * hexadecimal, and what may be shown of it: "HASH LENGTH:START". */
    char string[MT_LABEL_SIZE];
    mt_stack stack;
} mt_sample;

static inline size_t mt_sample_size(const mt_sample *sample)
{
    return offsetof(mt_sample, stack) + mt_stack_size(&sample->stack);
}

/* Validates the sample at the start of `size` bytes from another process. */
bool mt_sample_is_sound(const mt_sample *sample, size_t size);

#endif
