#include "store/traces.h"

#include <string.h>

#include "model/schema.h"

void mt_traces_add(mt_traces *traces, const mt_record *record, mt_row_id route,
                   const mt_trace_node *nodes, int count, int64_t dropped, apr_time_t oldest)
{
    mt_trace_place *latest =
        &traces->latest[(uint64_t)atomic_fetch_add(&traces->added, 1) % MT_LATEST_TRACES];
    int worst = mt_rank_claim(&traces->worst_floor, &traces->worst->rank, sizeof *traces->worst,
                              MT_WORST_TRACES, mt_need_bytes(record->values), record->time, oldest);
    bool has_latest =
        mt_write_begin(&latest->rank.version, MT_LOAD(latest->rank.version), record->time);
    mt_trace_place *places[] = {has_latest ? latest : NULL,
                                worst < 0 ? NULL : &traces->worst[worst]};
    for (size_t i = 0; i < MT_COUNT_OF(places); i++) {
        if (places[i]) {
            mt_stored_trace *trace = &places[i]->trace;
            MT_STORE(places[i]->rank.time, record->time);
            mt_stored_request_set(&trace->request, record, route);
            trace->dropped = dropped;
            trace->count = count;
            memcpy(trace->nodes, nodes, (size_t)count * sizeof *nodes);
            mt_write_end(&places[i]->rank.version);
        }
    }
}

static void clean_node(mt_trace_node *node)
{
    mt_clean_text(node->name, sizeof node->name);
    node->count = mt_shared_number(node->count);
    node->peak_bytes = mt_shared_number(node->peak_bytes);
    node->figures.peak_bytes = mt_shared_number(node->figures.peak_bytes);
#define CLEAN(figure) node->figures.figure = mt_shared_number(node->figures.figure);
    MT_SUMMED_FIGURES(CLEAN)
}

static mt_trace read_trace(const mt_stored_trace *stored, const mt_route_ids *routes,
                           apr_pool_t *pool)
{
    int count = (int)mt_max(0, mt_min(stored->count, MT_TRACE_NODES));
    mt_trace_node *nodes = apr_palloc(pool, (size_t)count * sizeof *nodes);
    for (int i = 0; i < count; i++) {
        nodes[i] = stored->nodes[i];
        clean_node(&nodes[i]);
    }
    mt_worst request = mt_stored_request_read(&stored->request, routes, pool);
    return (mt_trace){.time = request.time,
                      .pid = request.pid,
                      .method = request.method,
                      .url = request.url,
                      .route_id = request.route_id,
                      .status = request.status,
                      .micros = request.micros,
                      .peak_bytes = request.values[MT_PEAK_BYTES],
                      .dropped_spans = mt_shared_number(stored->dropped),
                      .spans = mt_trace_spans(nodes, count, request.values, pool)};
}

typedef struct {
    apr_time_t time; /* finer than the trace's own */
    mt_trace trace;
} timed_trace;

static bool holds(const mt_list *found, const mt_stored_request *request)
{
    MT_EACH (const timed_trace, other, found) {
        if (other->time == request->time && other->trace.pid == request->pid &&
            other->trace.micros == request->micros) {
            return true;
        }
    }
    return false;
}

mt_list *mt_traces_read(const mt_traces *traces, apr_time_t oldest, const mt_route_ids *routes,
                        apr_pool_t *pool)
{
    if (!MT_LOAD(traces->added)) {
        return NULL; /* and their pages stay untouched */
    }
    mt_stored_trace *copy = apr_palloc(pool, sizeof *copy);
    mt_list *found = apr_array_make(pool, MT_WORST_TRACES, sizeof(timed_trace)), *list = NULL;
    for (int i = 0; i < MT_WORST_TRACES + MT_LATEST_TRACES; i++) {
        bool is_worst = i < MT_WORST_TRACES;
        const mt_trace_place *place =
            is_worst ? &traces->worst[i] : &traces->latest[i - MT_WORST_TRACES];
        if (MT_LOAD(place->rank.time) >= oldest &&
            mt_read_whole(&place->rank.version, copy, &place->trace, sizeof *copy) &&
            !holds(found, &copy->request)) {
            timed_trace *added = apr_array_push(found);
            *added = (timed_trace){copy->request.time, read_trace(copy, routes, pool)};
            added->trace.worst = is_worst;
        }
    }
    mt_list_sort_down(found, offsetof(timed_trace, time));
    MT_EACH (const timed_trace, each, found) {
        *(mt_trace *)mt_list_add(pool, &list, &mt_trace_schema) = each->trace;
    }
    return list;
}
