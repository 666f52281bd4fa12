/* Sums of samples that have the same origin: stack, kind, size class and labels.
 *
 * A sampled block goes into the same ledger as the routes' blocks, with its aggregate as the owner.
 * So a free needs no second look-up, and the ledger's thinning keeps both sums unbiased.
 *
 * Every function needs the lock of mt_the_ledger. */
#ifndef MEMTRACK_ACCOUNT_AGGREGATES_H
#define MEMTRACK_ACCOUNT_AGGREGATES_H

#include "account/account.h"

/* The aggregate of that origin in the list, made if need be; NULL if there is no room. */
mt_aggregate *mt_aggregate_for(mt_aggregate **list, const mt_origin *origin);

/* The aggregate whose `persistent` that owner is, or NULL. */
mt_aggregate *mt_aggregate_of_persistent(const mt_owner *owner);

/* Takes the first off a list. Whatever it still owns is forgotten. */
void mt_aggregate_drop(mt_aggregate **list);

static inline int64_t mt_aggregate_held(const mt_aggregate *aggregate)
{
    return mt_owner_bytes(&aggregate->persistent) + mt_owner_bytes(&aggregate->transient);
}

/* A range has one owner in a ledger, and in mt_the_ledger that is a route. So samples of mappings
 * have a ledger of their own, and these functions cover both ledgers. */
void mt_samples_map(mt_owner *owner, uintptr_t start, uintptr_t end, int64_t scale);
void mt_samples_unmap(uintptr_t start, uintptr_t end);
void mt_samples_transfer(mt_owner *from, mt_owner *to);
void mt_samples_forget(mt_owner *owner);

void mt_aggregates_restart(void);

#endif
