/* What an inspection knows of a language's objects.
 *
 * All functions except `prepare` and `observe` are called in the worker's copy. There they run no
 * script, finaliser or collector, and the first four allocate nothing. */
#ifndef MEMTRACK_INSPECT_OBJECT_MODEL_H
#define MEMTRACK_INSPECT_OBJECT_MODEL_H

#include <stdio.h>

#include "base/inspection.h"

typedef uintptr_t mt_value; /* the address of an object */
typedef struct mt_graph mt_graph;
typedef void mt_visitor(uintptr_t address, void *context);

typedef struct {
    mt_value class;
    int64_t bytes; /* its own, with the blocks that only it has */
    bool is_leaf;  /* it needs no node: nothing can pile up under it that it would name */
    /* Its blocks say nothing of who made it: they may come from a free list, or from a collector
     * that has moved it. */
    bool is_recycled;
    bool is_slot_new;        /* but the object's own slot is never recycled */
    bool has_unknown_blocks; /* `bytes` lacks them, so they count by their samples */
} mt_object_facts;

/* What an item of a collection is called, since its key is the application's data. */
#define MT_ANY_ITEM "[*]"

/* Ends the name of objects that are alive, though no variable leads to them. */
#define MT_HELD_UNSEEN "that C code or a running function holds"

/* The last object of a path, as a programmer sees it. */
typedef struct {
    char scope[MT_NAME_SIZE];  /* its name, if it has one without the path, as a module does */
    char edge[MT_NAME_SIZE];   /* what it adds to its parent's name: ".rows", "::SEEN", or "" */
    char member[MT_NAME_SIZE]; /* the same edge with the parent's class: "Cart#@rows" */
    bool is_local; /* its scope is a variable of a function, which says little of what lies below */
    int64_t items; /* absent unless it is a collection */
    int64_t limit; /* the most items that it will hold, or absent */
    /* Where it points to the block that it replaces as it grows, or NULL. */
    const uintptr_t *storage;
} mt_object_label;

typedef struct {
    /* Adds the roots and the garbage, through graph.h. Returns whether all garbage was found. */
    bool (*explore)(mt_graph *graph);
    mt_object_facts (*facts)(mt_value object);
    void (*references)(mt_value object, mt_visitor *visit, void *context);
    /* Offers each address that may be that of a block which the object lies in or owns. */
    void (*blocks)(mt_value object, mt_visitor *visit, void *context);

    void (*name_class)(mt_value class, char name[MT_NAME_SIZE]);
    /* Fills a blank label. `path` has `length` objects, from a root on. */
    void (*label)(const mt_value *path, int length, mt_object_label *label);
    /* Or NULL. The class of an object that lies in this block, which nothing refers to; or 0. */
    mt_value (*class_of_lost)(uintptr_t block);

    /* In the worker, with the interpreter's lock; either may be NULL. `prepare` comes before the
     * copy is made, and returns false if the heap cannot be walked now. `observe` turns the
     * sampling of objects that have no block of their own on or off. */
    bool (*prepare)(void);
    void (*observe)(bool is_on);
} mt_object_model;

/* Formats one of those names, and cuts it to its size. */
#define MT_WRITE_NAME(name, ...) ((void)snprintf(name, MT_NAME_SIZE, __VA_ARGS__))

/* Whether an attribute of this name, such as "@max_size", sets the limit of a collection. */
bool mt_names_a_limit(const char *name);

#endif
