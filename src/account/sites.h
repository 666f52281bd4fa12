/* A worker's side of the profiles. It sends a request's estimates as samples, and remembers what it
 * still holds from each site, so that it can tell when that changes. */
#ifndef MEMTRACK_ACCOUNT_SITES_H
#define MEMTRACK_ACCOUNT_SITES_H

#include "account/estimates.h"

typedef struct mt_own_site mt_own_site;

/* Not 0 while there may be a change to tell, for which any request's end will do. */
extern __attribute__((visibility("hidden"))) _Atomic int mt_own_site_count;

/* At a request's end: hands to mt_events.sampled what its orders want of it, and the changes.
 * Between mt_enter and mt_leave, without the lock of mt_the_ledger. */
void mt_sites_send(mt_account *account, uint64_t route);

/* These two want that lock. From the first on, what the estimate keeps counts as retained by
 * `heir`, unless it has an heir. The second hands that over for good. */
void mt_sites_lend(mt_own_site *heir, mt_estimate *estimate);
void mt_sites_inherit(mt_estimate *estimate);

void mt_sites_restart(void);

#endif
