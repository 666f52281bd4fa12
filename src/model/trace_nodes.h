/* From a trace's stored nodes to a snapshot's spans. */
#ifndef MEMTRACK_MODEL_TRACE_NODES_H
#define MEMTRACK_MODEL_TRACE_NODES_H

#include "model/snapshot.h"

/* The tree, as a list of mt_span whose names point into `nodes`. `values` are the request's
 * measures: what is absent there is absent in every measured span. */
mt_list *mt_trace_spans(const mt_trace_node *nodes, int count, const int64_t *values,
                        apr_pool_t *pool);

#endif
