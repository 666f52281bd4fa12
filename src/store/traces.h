/* The latest traces, and those of the window that needed the most memory. */
#ifndef MEMTRACK_STORE_TRACES_H
#define MEMTRACK_STORE_TRACES_H

#include "model/trace_nodes.h"
#include "store/worst.h"

enum { MT_LATEST_TRACES = 16, MT_WORST_TRACES = 16 };

typedef struct {
    mt_stored_request request;
    int64_t dropped, count;
    mt_trace_node nodes[MT_TRACE_NODES];
} mt_stored_trace;

typedef struct {
    mt_rank rank;
    mt_stored_trace trace;
} mt_trace_place;

typedef struct {
    mt_word added;
    mt_rank_floor worst_floor;
    mt_trace_place latest[MT_LATEST_TRACES], worst[MT_WORST_TRACES];
} mt_traces;

void mt_traces_add(mt_traces *traces, const mt_record *record, mt_row_id route,
                   const mt_trace_node *nodes, int count, int64_t dropped, apr_time_t oldest);

/* A list of mt_trace, newest first, without those from before `oldest`. */
mt_list *mt_traces_read(const mt_traces *traces, apr_time_t oldest, const mt_route_ids *routes,
                        apr_pool_t *pool);

#endif
