/* A reused value belongs to its new holder.
 *
 * Interpreters keep some values after their use, and hand them out again without allocating. A
 * route that leaks such values never allocates them: its neighbour does, to refill the free list.
 * So sampled blocks that could end up in a free list are watched. One that was idle and is now in
 * use passes to the request that has just run. */
#ifndef MEMTRACK_RUNTIME_SPARES_H
#define MEMTRACK_RUNTIME_SPARES_H

#include "base/numbers.h"

typedef enum {
    MT_SPARE_IDLE,
    MT_SPARE_IN_USE,
    MT_SPARE_ELSEWHERE, /* in another thread's interpreter, so it was not looked at */
    MT_SPARE_NEVER      /* it can be no spare, and is watched no longer */
} mt_spare_state;

typedef struct {
    const void *block;
    int64_t weight; /* of its entry in the ledger */
    bool was_idle;
    uint8_t looks_in_use;

    /* For the runtime. */
    int kind;
    const void *interpreter, *holder;
} mt_spare;

enum { MT_SPARES = 64 }; /* the latest 2 MiB at the usual interval */

/* Starts zeroed. The ledger's lock guards it, and these functions take that. */
typedef struct {
    _Atomic int count;
    unsigned next_victim;
    mt_spare items[MT_SPARES];
} mt_spares;

/* Replaces what was known of that block. A weight of 0 keeps the known one, or adds nothing. */
void mt_spares_watch(mt_spares *spares, mt_spare spare);

/* When this thread's request lets go of the interpreter. `look` is called for each block that is
 * still allocated, which stays so until it returns. */
void mt_spares_review(mt_spares *spares, mt_spare_state (*look)(mt_spare *spare, void *context),
                      void *context);

#endif
