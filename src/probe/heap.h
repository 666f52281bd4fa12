/* Charges malloc and its kin to the bound account, and samples blocks for the ledger. */
#ifndef MEMTRACK_PROBE_HEAP_H
#define MEMTRACK_PROBE_HEAP_H

#include <stdbool.h>
#include <stdint.h>

#include "account/ledger.h"

/* Adds the bindings. Returns NULL, or the name of a function that cannot be wrapped. */
const char *mt_heap_bind(void);

/* For the allocator's other entry points: a block that it has returned, and one that it is about
 * to be given back. Either may be NULL. The first returns its argument. */
void *mt_heap_allocated(void *block);
void mt_heap_releasing(void *block);

/* For the blocks of any allocator: one that has taken the thread's countdown below zero, and one
 * that is about to be freed. The first returns its weight in the ledger, which may be 0; the second
 * whether it had been sampled. */
int64_t mt_heap_sample(void *block, int64_t size);
bool mt_heap_forget(void *block);

/* Registers `watcher`, which the wrapper calls for each malloc block that enters the ledger. */
void mt_heap_watch_samples(void (*watcher)(const void *block, int64_t weight));

/* Callbacks for the time before an inspection. Both are called inside a wrapper. */
typedef struct {
    /* A block has entered the ledger, while that has an observed interval. */
    void (*sampled)(const void *block, int64_t size, int64_t weight);
    const mt_owner *watched;
    /* A block of that owner is about to be resized or freed. */
    void (*replaced)(const void *block);
} mt_heap_observer;

extern const mt_heap_observer *mt_the_observer; /* or NULL */

/* Whether the address lies in what this thread's request has just passed to realloc. A stack that
 * is taken in there must not be read from it, although the interpreter still points to it. */
bool mt_heap_is_moving(const void *address);

#endif
