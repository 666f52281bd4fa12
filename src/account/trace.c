#include "account/trace.h"

#include <string.h>

static const char OTHERS[] = "(other)";

/* Reported nodes never make room, so they leave this many for the phases that follow. */
enum { UNREPORTED_NODES = 16 };

void mt_tracer_start(mt_tracer *tracer, mt_meter *meter, int64_t start)
{
    tracer->depth = tracer->count = tracer->reported_depth = 0;
    tracer->dropped = 0;
    tracer->last = (mt_span_figures){.micros = start};
    meter->peak_bytes = mt_meter_peak(meter); /* in case an earlier start has marked it */
}

void mt_tracer_mark(mt_tracer *tracer, mt_meter *meter, int64_t now)
{
    mt_span_figures last = tracer->last;
    mt_span_figures reading = {.micros = mt_max(now, last.micros),
                               .peak_bytes = mt_meter_held(meter),
                               .pool_bytes = meter->pool_bytes,
                               .pool_calls = meter->pool_calls,
                               .heap_bytes = meter->heap_bytes,
                               .heap_calls = meter->heap_calls,
                               .grows = meter->grows,
                               .releases = meter->releases};
    int64_t high = meter->peak_bytes;
    meter->earlier_peak_bytes = mt_meter_peak(meter);
    meter->peak_bytes = reading.peak_bytes;
    tracer->last = reading;
    if (!tracer->depth) {
        return;
    }
    for (int i = 0; i < tracer->depth; i++) {
        mt_trace_node *node = &tracer->nodes[tracer->frames[i].node];
        node->peak_bytes = mt_max(node->peak_bytes, high - tracer->frames[i].base_bytes);
    }
    mt_trace_frame *frame = &tracer->frames[tracer->depth - 1];
    mt_trace_node *node = &tracer->nodes[frame->node];
    mt_span_figures *own = &node->figures;
    int64_t own_peak = mt_min(frame->own_bytes + high - last.peak_bytes, node->peak_bytes);
    own->peak_bytes = mt_max(own->peak_bytes, own_peak);
    frame->own_bytes = mt_max(frame->own_bytes + reading.peak_bytes - last.peak_bytes, 0);
#define ADD_CHANGE(figure) own->figure += reading.figure - last.figure;
    MT_SUMMED_FIGURES(ADD_CHANGE)
}

static int innermost(const mt_tracer *tracer)
{
    return tracer->depth ? tracer->frames[tracer->depth - 1].node : MT_NO_NODE;
}

static int find(const mt_tracer *tracer, int parent, mt_span_kind kind, const char *name)
{
    for (int i = parent + 1; i < tracer->count; i++) {
        const mt_trace_node *node = &tracer->nodes[i];
        if (node->parent == parent && node->kind == kind && !node->is_reported &&
            *node->name == *name && !strcmp(node->name, name)) {
            return i;
        }
    }
    return MT_NO_NODE;
}

/* Of those that are closed. An "(other)" node stays for as long as it has a sibling to take in. */
static int lightest_leaf(const mt_tracer *tracer, int *siblings)
{
    int children[MT_TRACE_NODES] = {0}, lightest = MT_NO_NODE;
    int64_t least = INT64_MAX;
    for (int i = 0; i < tracer->count; i++) {
        if (tracer->nodes[i].parent != MT_NO_NODE) {
            children[tracer->nodes[i].parent]++;
        }
    }
    for (int i = 0; i < tracer->count; i++) {
        const mt_trace_node *node = &tracer->nodes[i];
        int64_t bytes = node->peak_bytes + node->figures.pool_bytes + node->figures.heap_bytes;
        if (bytes < least && !children[i] && i != innermost(tracer) && !node->is_reported &&
            node->kind != MT_SPAN_PHASE && node->parent != MT_NO_NODE &&
            (children[node->parent] == 1 || strcmp(node->name, OTHERS) != 0)) {
            least = bytes;
            lightest = i;
            *siblings = children[node->parent] - 1;
        }
    }
    return lightest;
}

static void merge_leaf(mt_tracer *tracer, int index, mt_trace_node *into)
{
    mt_trace_node *nodes = tracer->nodes;
    into->peak_bytes = mt_max(into->peak_bytes, nodes[index].peak_bytes);
    into->figures.peak_bytes = mt_max(into->figures.peak_bytes, nodes[index].figures.peak_bytes);
#define ADD(figure) into->figures.figure += nodes[index].figures.figure;
    MT_SUMMED_FIGURES(ADD)

    tracer->count--;
    memmove(&nodes[index], &nodes[index + 1], (size_t)(tracer->count - index) * sizeof *nodes);
    for (int i = index; i < tracer->count; i++) {
        nodes[i].parent = (int16_t)(nodes[i].parent - (nodes[i].parent > index));
    }
    for (int i = 0; i < tracer->depth; i++) {
        tracer->frames[i].node -= tracer->frames[i].node > index;
    }
}

/* Folds the lightest leaf into its "(other)" sibling. If there is none, the leaf is renamed to
 * become it. A leaf without siblings is merged into its parent. */
static bool make_room(mt_tracer *tracer)
{
    while (tracer->count == MT_TRACE_NODES) {
        int siblings = 0, index = lightest_leaf(tracer, &siblings);
        if (index == MT_NO_NODE) {
            return false;
        }
        mt_trace_node *leaf = &tracer->nodes[index];
        int others = find(tracer, leaf->parent, leaf->kind, OTHERS);
        if (!siblings) {
            tracer->dropped += leaf->count;
            merge_leaf(tracer, index, &tracer->nodes[leaf->parent]);
        }
        else if (others == MT_NO_NODE) {
            memcpy(leaf->name, OTHERS, sizeof OTHERS);
        }
        else {
            tracer->nodes[others].count += leaf->count;
            merge_leaf(tracer, index, &tracer->nodes[others]);
        }
    }
    return true;
}

static int append(mt_tracer *tracer, int parent, mt_span_kind kind, const char *name)
{
    mt_trace_node *node = &tracer->nodes[tracer->count];
    *node = (mt_trace_node){.parent = (int16_t)parent, .kind = (uint8_t)kind};
    memcpy(node->name, name, strnlen(name, sizeof node->name - 1));
    return tracer->count++;
}

void mt_tracer_open(mt_tracer *tracer, uintptr_t key, mt_span_kind kind, const char *name,
                    int count)
{
    tracer->reported_depth = 0; /* making room moves nodes */
    int node = find(tracer, innermost(tracer), kind, name);
    if (tracer->depth == MT_TRACE_DEPTH || (node == MT_NO_NODE && !make_room(tracer))) {
        tracer->dropped += count;
        return;
    }
    node = node == MT_NO_NODE ? append(tracer, innermost(tracer), kind, name) : node;
    tracer->nodes[node].count += count;
    tracer->frames[tracer->depth++] = (mt_trace_frame){key, node, tracer->last.peak_bytes, 0};
}

/* -1 if it is not open. */
static int depth_of(const mt_tracer *tracer, uintptr_t key)
{
    int depth = tracer->depth - 1;
    while (depth >= 0 && tracer->frames[depth].key != key) {
        depth--;
    }
    return depth;
}

bool mt_tracer_is_open(const mt_tracer *tracer, uintptr_t key)
{
    return depth_of(tracer, key) >= 0;
}

void mt_tracer_close(mt_tracer *tracer, uintptr_t key)
{
    int depth = key ? depth_of(tracer, key) : 0;
    tracer->depth = depth < 0 ? tracer->depth : depth;
}

void mt_tracer_close_subrequests(mt_tracer *tracer, uintptr_t key)
{
    int outer = depth_of(tracer, key);
    for (int depth = outer + 1; (outer >= 0 || !key) && depth < tracer->depth; depth++) {
        if (tracer->nodes[tracer->frames[depth].node].kind == MT_SPAN_SUBREQUEST) {
            tracer->depth = depth;
        }
    }
}

/* A sum with a part missing is not known. */
static int64_t whole_sum(int64_t one, int64_t other)
{
    return one == MT_ABSENT || other == MT_ABSENT ? MT_ABSENT : mt_add(one, other);
}

/* MT_NO_NODE if there is no room for it. */
static int report_under(mt_tracer *tracer, int parent, const char *name, int64_t count,
                        const mt_span_figures *figures)
{
    for (int i = parent + 1; i < tracer->count; i++) {
        mt_trace_node *node = &tracer->nodes[i];
        if (node->parent == parent && node->is_reported && !strcmp(node->name, name)) {
            node->count = mt_add(node->count, count);
            node->peak_bytes = mt_max(node->peak_bytes, figures->peak_bytes);
            node->figures.peak_bytes = node->peak_bytes;
#define SUM(figure) node->figures.figure = whole_sum(node->figures.figure, figures->figure);
            MT_SUMMED_FIGURES(SUM)
            return i;
        }
    }
    if (tracer->count >= MT_TRACE_NODES - UNREPORTED_NODES) {
        return MT_NO_NODE;
    }
    int index = append(tracer, parent, MT_SPAN_SPAN, name);
    mt_trace_node *node = &tracer->nodes[index];
    node->is_reported = true;
    node->count = count;
    node->figures = *figures;
    node->peak_bytes = figures->peak_bytes;
    return index;
}

void mt_tracer_report(mt_tracer *tracer, int64_t depth, const char *name, int64_t count,
                      const mt_span_figures *figures)
{
    int level = (int)mt_min(depth, tracer->reported_depth);
    int parent = level ? tracer->reported[level - 1] : innermost(tracer);
    if (level == MT_TRACE_DEPTH || (level && parent == MT_NO_NODE)) {
        tracer->dropped++;
        return;
    }
    tracer->reported[level] = report_under(tracer, parent, name, count, figures);
    tracer->dropped += tracer->reported[level] == MT_NO_NODE;
    tracer->reported_depth = level + 1;
}
