/* A request's tree as it is traced and stored: an array without pointers, parents first. */
#ifndef MEMTRACK_BASE_TRACE_NODE_H
#define MEMTRACK_BASE_TRACE_NODE_H

#include "base/numbers.h"

typedef enum { MT_SPAN_PHASE, MT_SPAN_REDIRECT, MT_SPAN_SUBREQUEST, MT_SPAN_SPAN } mt_span_kind;

typedef struct {
    int64_t micros;
    int64_t peak_bytes; /* above what the request held when the node began */
    int64_t pool_bytes;
    int64_t pool_calls;
    int64_t heap_bytes;
    int64_t heap_calls;
    int64_t grows;
    int64_t releases;
    int64_t objects, gc_runs, gc_micros; /* only an application can measure these */
} mt_span_figures;

enum {
    MT_TRACE_NODES = 192, /* a page of a hundred parts fits, with its redirects' phases */
    MT_SPAN_NAME_SIZE = 96,
    MT_NO_NODE = -1
};

/* An agent sends its spans in up to this many headers, whose names end with a number from 1. */
#define MT_SPANS_HEADER "Memtrack-Spans-"
enum { MT_SPAN_HEADERS = 10 };

/* X(member) for the figures that add up, which the peak does not. */
/* clang-format off */
#define MT_SUMMED_FIGURES(X) \
    X(micros) X(pool_bytes) X(pool_calls) X(heap_bytes) X(heap_calls) X(grows) X(releases) \
    X(objects) X(gc_runs) X(gc_micros)
/* clang-format on */

typedef struct {
    mt_span_figures figures; /* without its children if measured, with them if reported */
    int64_t peak_bytes;      /* with its children */
    int64_t count;
    int16_t parent; /* or MT_NO_NODE */
    uint8_t kind;
    uint8_t is_reported;
    char name[MT_SPAN_NAME_SIZE];
} mt_trace_node;

#endif
