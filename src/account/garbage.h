/* Garbage is not a leak. This is for Lua, whose heaps are not inspected.
 *
 * A garbage collector waits longer as its heap grows, so beside a leak every route's garbage
 * reaches ever new highs. A block in such a heap is therefore "young" until it has survived two
 * collections after its request: only the second is sure to have begun after the request ended. A
 * route's young bytes count towards its growth multiplied by the survival rate of its earlier
 * ones. */
#ifndef MEMTRACK_ACCOUNT_GARBAGE_H
#define MEMTRACK_ACCOUNT_GARBAGE_H

#include "account/ledger.h"

/* Each heap's garbage collector has a number from 1 to this. If two heaps get the same one, a
 * collection in either ages the blocks of both. */
enum { MT_COLLECTORS = (1 << MT_COLLECTOR_BITS) - 1 };

/* Both take the lock of mt_the_ledger. The first marks as young a block that this thread has just
 * sampled. The second ages the young blocks after a collection. */
void mt_garbage_may_be(const void *block, unsigned collector);
void mt_garbage_collected(unsigned collector);

/* For a heap that is inspected instead, after a sample: a collection frees earlier requests'
 * garbage, and this keeps that from lowering the peak of this thread's request. */
void mt_garbage_restore_meter(void);

/* One route's past. It starts zeroed. */
typedef struct {
    int64_t requests;
    int64_t young_bytes;   /* all that they have ever left */
    int64_t warm_up_bytes; /* what the first few left, which says nothing of the others' */
    bool is_known;         /* enough later bytes have died or survived to give a rate */
} mt_garbage_record;

/* A request's bytes are about to pass to the route. With the ledger's lock. */
void mt_garbage_inherit(mt_garbage_record *record, const mt_owner *request);

/* What the route's owner holds without what will turn out to be garbage, or MT_ABSENT if it is too
 * early to tell. With the ledger's lock. */
int64_t mt_garbage_discount(mt_garbage_record *record, const mt_owner *route);

#endif
