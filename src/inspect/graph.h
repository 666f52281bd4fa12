/* The walk over a heap, in a worker's copy. It is breadth first, so each object counts once, under
 * the nearest root. It needs a bit for each object, and keeps a node only for those near a root:
 * the others are summed into the nearest node.
 *
 * Of a collection with many items, most are walked last and one at a time. So it gets what nothing
 * else reaches, and a leak of millions of items needs no queue of that length. */
#ifndef MEMTRACK_INSPECT_GRAPH_H
#define MEMTRACK_INSPECT_GRAPH_H

#include "inspect/object_model.h"
#include "inspect/scratch.h"
#include "inspect/witnesses.h"

enum {
    MT_TOP_NODE = 0,             /* above all roots */
    MT_DEEPEST_NODE = 48,        /* in edges from there */
    MT_LEAST_HOLDER_BYTES = 4096 /* a smaller subtree is not worth a name */
};

typedef enum {
    MT_ORDINARY_NODE,
    MT_NAMESPACE, /* its references are all walked at once, however many */
    MT_LATE_ROOT  /* it gets only what no other named root reaches, like a thread's stack */
} mt_root_kind;

typedef struct {
    mt_value object; /* of a group, the class of its roots */
    int64_t bytes;   /* with all below it, once the walk has ended; and so are its objects */
    uint32_t objects, parent;
    uint32_t first_child, next_sibling; /* only those that could be holders */
    uint16_t holder;                    /* for holders.h */
    uint8_t depth, distance;            /* see mt_found_sample */
    uint8_t kind;                       /* an mt_root_kind */
    uint8_t group;                      /* 0, or 1 + its place among the graph's `keepers` */
} mt_node;

typedef struct {
    mt_value class;
    int64_t objects, bytes;
    uint32_t group_node; /* the latest, or 0 */
} mt_class_sum;

typedef enum { MT_IN_NO_OBJECT, MT_IN_REACHABLE, MT_IN_GARBAGE } mt_sample_place;

/* Where a sample of the ledger was found. */
typedef struct {
    uint32_t node;
    uint8_t place;    /* an mt_sample_place */
    uint8_t distance; /* in edges from the top, but for those between links of a chain */
    bool is_recycled;
} mt_found_sample;

enum { MT_CLASS_SUMS = 1 << 15, MT_KEEPERS = 8 };

struct mt_graph {
    const mt_object_model *model;
    mt_vector nodes;          /* mt_node; a parent comes before its children */
    mt_class_sum *classes;    /* MT_CLASS_SUMS places, some empty */
    mt_found_sample *samples; /* one for each place in the ledger */
    mt_vector witnesses;      /* mt_witness, among the reachable objects */
    int64_t witness_interval;
    const char *keepers[MT_KEEPERS];
    int64_t garbage_bytes; /* absent if it could not all be found */

    /* For graph.c. */
    mt_sparse_bytes marks;
    mt_vector queue, postponed, found_samples;
    size_t queue_start, most_nodes, class_count;
    int64_t walked_bytes, walked_objects;
    int nesting;
    bool is_in_garbage;
};

/* Walks the heap of a process with that much anonymous memory. */
void mt_graph_build(mt_graph *graph, const mt_object_model *model, int64_t anon_bytes);

static inline mt_node *mt_graph_node(const mt_graph *graph, uint32_t index)
{
    return (mt_node *)graph->nodes.items + index;
}

/* The rest is for a model's `explore`. Each passes over an object that has been reached. */

bool mt_graph_has(mt_graph *graph, mt_value object);

/* Queues a root with a name, below MT_TOP_NODE or another. Returns its node, or MT_TOP_NODE. */
uint32_t mt_graph_add_root(mt_graph *graph, mt_value object, uint32_t parent, mt_root_kind kind);

/* Walks from all roots with a name, once. */
void mt_graph_walk(mt_graph *graph);

/* Walks from a root without a name. It joins a group of its class, whose name ends with `keeper`,
 * such as "that C code holds". */
void mt_graph_walk_unnamed(mt_graph *graph, mt_value object, const char *keeper);

/* Once all roots are walked. The first walks from an object that is dead, but whole. The second is
 * for one whose references may dangle, and whose blocks count by their samples. */
void mt_graph_walk_garbage(mt_graph *graph, mt_value object);
void mt_graph_add_dead_slot(mt_graph *graph, mt_value object, int64_t slot_bytes);

/* A block of the interpreter's own, such as one that describes its heap. It is nobody's leak. */
void mt_graph_add_overhead(mt_graph *graph, uintptr_t block);

#endif
