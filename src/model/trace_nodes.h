/* A request's tree as it is recorded and stored: an array without pointers, parents first. */
#ifndef MEMTRACK_MODEL_TRACE_NODES_H
#define MEMTRACK_MODEL_TRACE_NODES_H

#include "model/snapshot.h"

enum {
    MT_TRACE_NODES = 192, /* a page of a hundred parts fits, with its redirects' phases */
    MT_SPAN_NAME_SIZE = 96,
    MT_NO_NODE = -1
};

/* X(member) for the figures that add up, which the peak does not. */
#define MT_SUMMED_FIGURES(X) \
    X(micros) X(pool_bytes) X(pool_calls) X(heap_bytes) X(heap_calls) X(grows) X(releases)

typedef struct {
    mt_span_figures figures; /* without its children if measured, with them if reported */
    int64_t peak_bytes;      /* with its children */
    int64_t count;
    int16_t parent; /* or MT_NO_NODE */
    uint8_t kind;
    uint8_t is_reported;
    char name[MT_SPAN_NAME_SIZE];
} mt_trace_node;

/* The tree, as a list of mt_span whose names point into `nodes`. `values` are the request's
 * measures: what is absent there is absent in every measured span. */
mt_list *mt_trace_spans(const mt_trace_node *nodes, int count, const int64_t *values,
                        apr_pool_t *pool);

#endif
