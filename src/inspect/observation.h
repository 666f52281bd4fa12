/* What a worker notes between two inspections, so that the next can tell each holder's route and
 * lines. All of it is notes on the ledger's entries, which the copy finds under their holders.
 *
 * - Each sample that a request leaves behind gets its route, and the number of the interval.
 * - The block that a holder replaces as it grows is watched. Whoever replaces it is storing.
 * - For a window of requests just before an inspection, samples are finer and get stacks. */
#ifndef MEMTRACK_INSPECT_OBSERVATION_H
#define MEMTRACK_INSPECT_OBSERVATION_H

#include "account/account.h"
#include "base/stack.h"

enum { MT_ROUTE_PLACES = 1024, MT_MOST_WATCHES = 1024 };

/* The role in a ledger entry's note. */
typedef enum {
    MT_ORDINARY_SAMPLE,
    MT_OBJECT_SAMPLE,      /* of an object without a block; it has no weight */
    MT_SMALL_BLOCK_SAMPLE, /* of a block from the interpreter's own allocator */
    MT_STORE_SAMPLE        /* at the address of an mt_watch whose block was replaced */
} mt_sample_role;

typedef struct {
    _Atomic uint64_t route; /* 0 while the place is free */
    mt_word requests;
    bool has_samples;
} mt_counted_route;

typedef struct {
    uint64_t holder;
    int storage; /* MT_OWN_STORAGE or MT_ITEMS_STORAGE */
    const uintptr_t *pointer;
    uintptr_t block; /* what that points to */
} mt_watch;

/* Under the lock of mt_the_ledger. A copy reads it as it was. */
typedef struct {
    mt_counted_route routes[MT_ROUTE_PLACES]; /* a note's route is a place here; 0 is none */
    uint8_t round;                            /* counts inspections, and wraps */
    int64_t object_bytes;                     /* what one MT_OBJECT_SAMPLE stands for */
    _Atomic bool awaits_storage;              /* mt_observe_storage works outside a window too */
    int watch_count;
    mt_watch watches[MT_MOST_WATCHES];
} mt_observed;

extern mt_observed mt_observations;

/* NULL if the note has none. */
const mt_stack *mt_noted_stack(mt_entry_note note);

/* These two enter the ledger themselves. The first is for all entries at that address. */
void mt_observation_note_role(uintptr_t address, mt_sample_role role);
void mt_observation_forget(mt_sample_role role);

/* The rest are called between mt_enter and mt_leave. */

/* A request of that route has ended, and still owns its samples. */
void mt_observation_count(uint64_t route, const mt_owner *request);

/* Opens a window of about that many requests, of `round_requests` between the inspections. */
void mt_observation_open(int64_t requests, int64_t round_requests);

/* Ends the window, if one is open. Samples of objects go, since nothing will tell when they die. */
void mt_observation_close(void);

/* A copy has been made. Ends the window and all watches, and gives the stacks' memory back. */
void mt_observation_end_round(void);

/* With the interpreter's lock, so that no holder is freed meanwhile. */
void mt_observation_watch(const mt_watch *watches, int count, bool awaits_storage);

/* For a language whose objects need no block, as one is made while a window is open. */
void mt_observe_object(uintptr_t object, int64_t bytes);

/* For a collection that grows by adding blocks, and so has none to watch: takes the stack of such a
 * new block. One may come only every 64 items, which a window easily misses. So while a holder
 * awaits its line, they are wanted for the whole round. The second enters the ledger itself. */
static inline bool mt_wants_storage(void)
{
    return MT_LOAD(mt_the_ledger.observed_interval) || MT_LOAD(mt_observations.awaits_storage);
}
void mt_observe_storage(const void *block);

/* In a new worker, whose ledger is empty. */
void mt_observation_restart(void);

#endif
