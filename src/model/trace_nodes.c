#include "model/trace_nodes.h"

#include "model/schema.h"

static void leave_out_unmeasured(mt_span_figures *figures, const int64_t *values)
{
    figures->objects = figures->gc_runs = figures->gc_micros = MT_ABSENT;
    if (values[MT_PEAK_BYTES] == MT_ABSENT) {
        figures->peak_bytes = figures->pool_calls = MT_ABSENT;
    }
    if (values[MT_POOL_BYTES] == MT_ABSENT) {
        figures->pool_bytes = MT_ABSENT;
    }
    if (values[MT_HEAP_BYTES] == MT_ABSENT) {
        figures->heap_bytes = figures->heap_calls = figures->grows = figures->releases = MT_ABSENT;
    }
}

static int64_t remainder_of(int64_t whole, int64_t part)
{
    return whole == MT_ABSENT || part == MT_ABSENT ? MT_ABSENT : mt_max(whole - part, 0);
}

/* An application's figures are of another process or another allocator, so they never join ours. */
static void count_child(mt_span *span, const mt_span *child)
{
    if (span->reported) {
        span->self.peak_bytes = MT_ABSENT;
#define SUBTRACT(figure) span->self.figure = remainder_of(span->self.figure, child->total.figure);
        MT_SUMMED_FIGURES(SUBTRACT)
    }
    else if (!child->reported) {
#define ADD(figure) span->total.figure = mt_add(span->total.figure, child->total.figure);
        MT_SUMMED_FIGURES(ADD)
    }
}

static mt_list *spans_below(int parent, const mt_trace_node *nodes, int count,
                            const int64_t *values, apr_pool_t *pool)
{
    mt_list *spans = NULL;
    for (int i = parent + 1; i < count; i++) {
        const mt_trace_node *node = &nodes[i];
        if (node->parent != parent) {
            continue;
        }
        mt_span span = {.kind = (mt_span_kind)mt_min(node->kind, MT_SPAN_SPAN),
                        .name = node->name,
                        .count = node->count,
                        .reported = node->is_reported,
                        .total = node->figures,
                        .self = node->figures,
                        .spans = spans_below(i, nodes, count, values, pool)};
        span.total.peak_bytes = node->peak_bytes;
        if (!span.reported) {
            leave_out_unmeasured(&span.total, values);
            leave_out_unmeasured(&span.self, values);
        }
        MT_EACH (const mt_span, child, span.spans) {
            count_child(&span, child);
        }
        *(mt_span *)mt_list_add(pool, &spans, &mt_span_schema) = span;
    }
    return spans;
}

mt_list *mt_trace_spans(const mt_trace_node *nodes, int count, const int64_t *values,
                        apr_pool_t *pool)
{
    return spans_below(MT_NO_NODE, nodes, count, values, pool);
}
