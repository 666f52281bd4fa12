#include "inspect/graph.h"

#include <string.h>

#include "account/account.h"

enum {
    OBJECT_SPACING = 16, /* no two objects start closer than this */
    LONGEST_HEADER = 32, /* of a block, before its object */
    WIDEST = 256,        /* new references that an object adds to the queue */
    DEEPEST_NESTING = 6, /* of wide collections in the items of others */
    LEAST_NOTABLE_ITEM_BYTES = 64 << 10,
    /* Nodes may take a twentieth of the heap, and the queue as many places as there are nodes. */
    HEAP_BYTES_PER_NODE = 20 * sizeof(mt_node),
    FEWEST_NODES = 1 << 18,
    SPENT_QUEUE_PLACES = 1 << 14,
    /* The first look at an object is a cache miss, so it is fetched this many places ahead. */
    PREFETCH_PLACES = 4
};

typedef struct {
    mt_value object;
    uint32_t node; /* its own if `has_node`, and else the nearest above */
    uint8_t distance;
    bool has_node;
    uint16_t parent_class; /* a place among the classes */
} place;

/* The object whose references or blocks are being visited. */
typedef struct {
    mt_graph *graph;
    place next; /* for each reference */
    int room;   /* for that many more in the queue */
    bool is_recycled, is_slot_new;
    int64_t kept_bytes; /* of the items so far that have kept their nodes */
} visit;

static uint8_t *mark_of(mt_graph *graph, mt_value object, uint8_t *bit)
{
    *bit = (uint8_t)(1 << object / OBJECT_SPACING % 8);
    return mt_sparse_byte(&graph->marks, object / OBJECT_SPACING / 8);
}

bool mt_graph_has(mt_graph *graph, mt_value object)
{
    uint8_t bit, *marks = mark_of(graph, object, &bit);
    return *marks & bit;
}

/* Returns whether it is new. */
static bool mark(mt_graph *graph, mt_value object)
{
    uint8_t bit, *marks = mark_of(graph, object, &bit), before = *marks;
    *marks |= bit;
    return !(before & bit);
}

/* Once the table is crowded, further classes share its first place. */
static mt_class_sum *sum_of(mt_graph *graph, mt_value class)
{
    size_t index = (class * 0x9e3779b97f4a7c15u >> 40) % (MT_CLASS_SUMS - 1);
    for (;; index = (index + 1) % (MT_CLASS_SUMS - 1)) {
        mt_class_sum *sum = &graph->classes[1 + index];
        if (sum->class == class) {
            return sum;
        }
        if (!sum->class) {
            if (graph->class_count == MT_CLASS_SUMS / 4 * 3) {
                return graph->classes;
            }
            graph->class_count++;
            sum->class = class;
            return sum;
        }
    }
}

static uint32_t add_node(mt_graph *graph, mt_value object, uint32_t parent, uint8_t distance)
{
    uint8_t depth = graph->nodes.count ? mt_graph_node(graph, parent)->depth + 1 : 0;
    *(mt_node *)mt_vector_push(&graph->nodes, sizeof(mt_node)) =
        (mt_node){.object = object, .parent = parent, .depth = depth, .distance = distance};
    return (uint32_t)graph->nodes.count - 1;
}

static void enqueue(mt_graph *graph, place waiting)
{
    *(place *)mt_vector_push(&graph->queue, sizeof waiting) = waiting;
}

/* A queue that has grown too long is taken from its end, which is depth first and shortens it. */
static place dequeue(mt_graph *graph)
{
    place *places = graph->queue.items;
    size_t length = graph->queue.count - graph->queue_start;
    if (length > graph->most_nodes) {
        return places[--graph->queue.count];
    }
    if (graph->queue_start > SPENT_QUEUE_PLACES + length / 2) {
        memmove(places, places + graph->queue_start, length * sizeof *places);
        graph->queue.count = length;
        graph->queue_start = 0;
    }
    if (length > PREFETCH_PLACES) {
        __builtin_prefetch((const void *)places[graph->queue_start + PREFETCH_PLACES].object);
    }
    return places[graph->queue_start++];
}

static void queue_reference(uintptr_t object, void *context)
{
    visit *from = context;
    if (from->room <= 0) {
        from->room = -1;
    }
    else if (mark(from->graph, object)) {
        from->room--;
        from->next.object = object;
        enqueue(from->graph, from->next);
    }
}

static mt_found_sample *found_sample(const mt_graph *graph, size_t number)
{
    return &graph->samples[((const int *)graph->found_samples.items)[number]];
}

static void find_samples(uintptr_t block, void *context)
{
    const visit *in = context;
    mt_graph *graph = in->graph;
    if (MT_LIKELY(!mt_ledger_may_hold(&mt_the_ledger, block))) {
        return;
    }
    for (int i = 0; (i = mt_ledger_next_at(&mt_the_ledger, block, i));) {
        /* A word that was offered as a block may be another object, with its own sample. */
        if (graph->samples[i].place == MT_IN_NO_OBJECT &&
            (mt_the_ledger.entries[i].weight || block == in->next.object)) {
            graph->samples[i].place = graph->is_in_garbage ? MT_IN_GARBAGE : MT_IN_REACHABLE;
            graph->samples[i].is_recycled = in->is_recycled && mt_the_ledger.entries[i].weight;
            *(int *)mt_vector_push(&graph->found_samples, sizeof i) = i;
        }
        /* Even if an object that refers to this one has offered it first. */
        if (in->is_slot_new && block == in->next.object) {
            graph->samples[i].is_recycled = false;
        }
    }
}

/* Adds the object to its class's sum and to a node, and updates `at` for its references. */
static void count(mt_graph *graph, place *at, const mt_object_facts *facts)
{
    mt_class_sum *sum = sum_of(graph, facts->class);
    sum->objects++;
    sum->bytes += facts->bytes;
    at->distance += at->distance < UINT8_MAX && sum - graph->classes != at->parent_class;
    at->parent_class = (uint16_t)(sum - graph->classes);
    if (!at->has_node && (!facts->is_leaf || facts->bytes >= MT_LEAST_HOLDER_BYTES) &&
        graph->nodes.count < graph->most_nodes &&
        mt_graph_node(graph, at->node)->depth < MT_DEEPEST_NODE) {
        at->node = add_node(graph, at->object, at->node, at->distance);
    }
    mt_node *node = mt_graph_node(graph, at->node);
    node->bytes += facts->bytes;
    node->objects++;
    graph->walked_bytes += facts->bytes;
    graph->walked_objects++;

    mt_witness witness = mt_witness_of(at->object, facts->bytes, graph->witness_interval);
    if (witness.weight) {
        witness.node = at->node;
        *(mt_witness *)mt_vector_push(&graph->witnesses, sizeof witness) = witness;
    }
}

/* The weight of the samples found since the one numbered `first`, but for the object's own. */
static int64_t sampled_bytes(const mt_graph *graph, size_t first, mt_value object)
{
    int64_t bytes = 0;
    for (size_t i = first; i < graph->found_samples.count; i++) {
        const mt_ledger_entry *entry =
            &mt_the_ledger.entries[((const int *)graph->found_samples.items)[i]];
        bytes += object - MT_LOAD(entry->address) > LONGEST_HEADER ? entry->weight : 0;
    }
    return bytes;
}

static void expand(mt_graph *graph, place at)
{
    mt_object_facts facts = graph->model->facts(at.object);
    size_t first_sample = graph->found_samples.count;
    graph->model->blocks(
        at.object, find_samples,
        &(visit){graph, at, .is_recycled = facts.is_recycled, .is_slot_new = facts.is_slot_new});
    facts.bytes += facts.has_unknown_blocks ? sampled_bytes(graph, first_sample, at.object) : 0;
    bool takes_all = graph->nesting == DEEPEST_NESTING ||
                     (at.has_node && mt_graph_node(graph, at.node)->kind == MT_NAMESPACE);
    if (graph->is_in_garbage) {
        graph->garbage_bytes += facts.bytes;
    }
    else {
        count(graph, &at, &facts);
    }
    at.has_node = false;
    visit from = {graph, at, takes_all ? INT32_MAX : WIDEST, .kept_bytes = 0};
    for (size_t i = first_sample; i < graph->found_samples.count; i++) {
        found_sample(graph, i)->node = at.node;
        found_sample(graph, i)->distance = at.distance;
    }
    graph->model->references(at.object, queue_reference, &from);
    if (from.room < 0) {
        *(place *)mt_vector_push(&graph->postponed, sizeof at) = at;
    }
}

static void walk_queue(mt_graph *graph);

/* Walks from one item of a wide collection. Its nodes are merged into the collection's, unless it
 * is larger than all earlier items together. */
static void walk_item(uintptr_t object, void *context)
{
    visit *from = context;
    mt_graph *graph = from->graph;
    if (!mark(graph, object)) {
        return;
    }
    size_t first_node = graph->nodes.count, first_sample = graph->found_samples.count;
    size_t first_witness = graph->witnesses.count;
    int64_t bytes = graph->walked_bytes, objects = graph->walked_objects;
    mt_node before = *mt_graph_node(graph, from->next.node);
    place item = from->next;
    item.object = object;
    enqueue(graph, item);
    graph->nesting++;
    walk_queue(graph);
    graph->nesting--;

    bytes = graph->walked_bytes - bytes;
    if (bytes >= mt_max(before.bytes + from->kept_bytes, LEAST_NOTABLE_ITEM_BYTES)) {
        from->kept_bytes += bytes;
    }
    else {
        mt_node *parent = mt_graph_node(graph, item.node);
        parent->bytes = before.bytes + bytes;
        parent->objects = before.objects + (uint32_t)(graph->walked_objects - objects);
        graph->nodes.count = first_node;
        for (size_t i = first_sample; i < graph->found_samples.count; i++) {
            found_sample(graph, i)->node = item.node;
        }
        for (size_t i = first_witness; i < graph->witnesses.count; i++) {
            ((mt_witness *)graph->witnesses.items)[i].node = item.node;
        }
    }
}

static void walk_queue(mt_graph *graph)
{
    size_t first = graph->postponed.count;
    while (graph->queue_start < graph->queue.count) {
        expand(graph, dequeue(graph));
    }
    graph->queue_start = graph->queue.count = 0;
    for (size_t i = first; i < graph->postponed.count; i++) {
        visit from = {graph, .next = ((const place *)graph->postponed.items)[i]};
        graph->model->references(from.next.object, walk_item, &from);
    }
    graph->postponed.count = first;
}

uint32_t mt_graph_add_root(mt_graph *graph, mt_value object, uint32_t parent, mt_root_kind kind)
{
    if (!mark(graph, object)) {
        return MT_TOP_NODE;
    }
    uint32_t node = add_node(graph, object, parent, 1);
    mt_graph_node(graph, node)->kind = (uint8_t)kind;
    return node;
}

void mt_graph_walk(mt_graph *graph)
{
    uint32_t roots = (uint32_t)graph->nodes.count;
    for (int is_late = 0; is_late <= 1; is_late++) {
        for (uint32_t i = MT_TOP_NODE + 1; i < roots; i++) {
            const mt_node *root = mt_graph_node(graph, i);
            if ((root->kind == MT_LATE_ROOT) == is_late) {
                enqueue(graph, (place){.object = root->object, .node = i, .has_node = true});
            }
        }
        walk_queue(graph);
    }
}

void mt_graph_walk_unnamed(mt_graph *graph, mt_value object, const char *keeper)
{
    if (mt_graph_has(graph, object)) {
        return;
    }
    int index = 0;
    while (index < MT_KEEPERS - 1 && graph->keepers[index] && graph->keepers[index] != keeper) {
        index++;
    }
    graph->keepers[index] = keeper;
    mt_class_sum *sum = sum_of(graph, graph->model->facts(object).class);
    if (mt_graph_node(graph, sum->group_node)->group != index + 1) {
        sum->group_node = add_node(graph, sum->class, MT_TOP_NODE, 0);
        mt_graph_node(graph, sum->group_node)->group = (uint8_t)(index + 1);
    }
    walk_item(object, &(visit){graph, .next.node = sum->group_node});
}

void mt_graph_walk_garbage(mt_graph *graph, mt_value object)
{
    graph->is_in_garbage = true;
    walk_item(object, &(visit){.graph = graph});
}

void mt_graph_add_dead_slot(mt_graph *graph, mt_value object, int64_t slot_bytes)
{
    size_t first = graph->found_samples.count;
    graph->is_in_garbage = true;
    graph->model->blocks(object, find_samples, &(visit){graph, .next.object = object});
    graph->garbage_bytes += slot_bytes + sampled_bytes(graph, first, object);
}

void mt_graph_add_overhead(mt_graph *graph, uintptr_t block)
{
    graph->is_in_garbage = false;
    find_samples(block, &(visit){.graph = graph});
}

static void sum_subtrees(mt_graph *graph)
{
    for (uint32_t i = (uint32_t)graph->nodes.count - 1; i != MT_TOP_NODE; i--) {
        mt_node *node = mt_graph_node(graph, i), *parent = mt_graph_node(graph, node->parent);
        parent->bytes += node->bytes;
        parent->objects += node->objects;
        if (node->bytes >= MT_LEAST_HOLDER_BYTES) {
            node->next_sibling = parent->first_child;
            parent->first_child = i;
        }
    }
}

void mt_graph_build(mt_graph *graph, const mt_object_model *model, int64_t anon_bytes)
{
    *graph =
        (mt_graph){.model = model,
                   .classes = mt_scratch(MT_CLASS_SUMS * sizeof *graph->classes),
                   .samples = mt_scratch((MT_LEDGER_ENTRIES + 1) * sizeof *graph->samples),
                   .witness_interval = mt_witness_interval(anon_bytes),
                   .most_nodes = (size_t)mt_max(anon_bytes / HEAP_BYTES_PER_NODE, FEWEST_NODES)};
    add_node(graph, 0, MT_TOP_NODE, 0);
    if (!model->explore(graph)) {
        graph->garbage_bytes = MT_ABSENT;
    }
    sum_subtrees(graph);
}
