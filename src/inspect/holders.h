/* Divides a walked heap among holders: the places where memory piles up, by the names that a
 * programmer would use. Each byte is in one holder, and places with the same name are one.
 *
 * A collection holds its items, unless one has over half of its bytes. A chain belongs to its head.
 * Any other object holds only what its attributes are too small to hold themselves. */
#ifndef MEMTRACK_INSPECT_HOLDERS_H
#define MEMTRACK_INSPECT_HOLDERS_H

#include "inspect/graph.h"

/* The blocks whose replacement shows the line that stores into a holder. */
enum { MT_OWN_STORAGE, MT_ITEMS_STORAGE, MT_STORAGES };

typedef struct {
    uint64_t id; /* from its name */
    char name[MT_NAME_SIZE], path[MT_PATH_SIZE];
    int64_t bytes, objects, items, limit;

    /* Of the largest place with that name. */
    int64_t largest_bytes;
    mt_value class;
    uint8_t distance;
    bool is_on_stack;                      /* it lies under a thread, or has no name */
    const uintptr_t *storage[MT_STORAGES]; /* its own, and that of its largest item */
} mt_found_holder;

/* Returns them as mt_found_holder. Each node's `holder` is then 1 + a place among them, or 0. */
mt_vector mt_holders_find(mt_graph *graph);

#endif
