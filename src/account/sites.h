/* A worker's side of the profiles. It sends a request's aggregates as samples, and remembers what
 * it still holds from each site, so that it can tell when that changes. */
#ifndef MEMTRACK_ACCOUNT_SITES_H
#define MEMTRACK_ACCOUNT_SITES_H

#include "account/aggregates.h"

enum { MT_OWN_SITES = 4096 };

typedef struct mt_own_site mt_own_site;

/* Not 0 while there may be a change to tell, for which any request's end will do. */
extern __attribute__((visibility("hidden"))) _Atomic int mt_own_site_count;

/* At a request's end: hands to mt_events.sampled what its orders want of it, and the changes.
 * Between mt_enter and mt_leave, without the lock of mt_the_ledger. */
void mt_sites_send(mt_account *account, uint64_t route);

/* These two want that lock. From the first on, what the aggregate keeps counts as retained by
 * `site`, unless it has an heir. The second hands that over for good. */
void mt_sites_attach(mt_own_site *site, mt_aggregate *aggregate);
void mt_sites_take_over(mt_aggregate *aggregate);

/* A check of what is reachable; see inspect/retention.h. The first comes just before the copy is
 * made. There, the second gives the site of a ledger's entry, or -1. The third takes the bytes of
 * each site and sends the changes; after a failure, NULL counts all that has not been freed. */
void mt_sites_begin_check(void);
int mt_sites_place_of(const mt_ledger_entry *entry);
void mt_sites_take_check(const int64_t reachable_bytes[MT_OWN_SITES]);

/* Nothing will tell any more when samples of that kind die, so their figures stay as they are. */
void mt_sites_settle(mt_sample_kind kind);

void mt_sites_restart(void);

#endif
