/* The memory of a worker's copy. It comes from mmap, since a thread that the copy does not have may
 * hold malloc's lock, and it is never freed. If there is none left, the copy exits. */
#ifndef MEMTRACK_INSPECT_SCRATCH_H
#define MEMTRACK_INSPECT_SCRATCH_H

#include "base/numbers.h"

/* Zeroed. Only the pages that are written cost memory. */
void *mt_scratch(size_t size);

/* An array that grows, and may then move. It starts zeroed. */
typedef struct {
    void *items;
    size_t count, capacity_bytes;
} mt_vector;

/* Appends an item, which the caller fills. */
void *mt_vector_push(mt_vector *vector, size_t item_size);

/* A byte for each number, of which only those near a used one cost memory. It starts zeroed. */
typedef struct {
    struct mt_sparse_leaf {
        uintptr_t number;
        uint8_t *bytes;
    } * leaves, last;
} mt_sparse_bytes;

uint8_t *mt_sparse_byte(mt_sparse_bytes *map, uintptr_t index);

/* The process's private, writable mappings, as they were when mt_regions_read ran. */
typedef struct {
    uintptr_t start, end;
    bool is_reservation; /* larger than the machine's memory, so too large to search */
} mt_region;

/* Also makes what the process shares with others read-only, except the mapping at `own`. */
void mt_regions_read(const void *own);
const mt_region *mt_regions(size_t *count);

/* Whether that many aligned words lie in one of those. */
bool mt_has_words(uintptr_t address, size_t count);

static inline uintptr_t mt_word_at(uintptr_t address, ptrdiff_t index)
{
    return ((const uintptr_t *)address)[index];
}

#endif
