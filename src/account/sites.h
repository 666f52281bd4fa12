/* A worker's side of the profiles. It sends a request's aggregates as samples, and remembers what
 * it still holds from each site, so that it can send each change. */
#ifndef MEMTRACK_ACCOUNT_SITES_H
#define MEMTRACK_ACCOUNT_SITES_H

#include "account/aggregates.h"

enum { MT_OWN_SITES = 4096 };

typedef struct mt_own_site mt_own_site;

/* Not 0 while a site may have a change to send, which the end of any request does. */
extern __attribute__((visibility("hidden"))) _Atomic int mt_own_site_count;

/* At a request's end: hands to mt_events.sampled what its orders want of it, and the changes.
 * Between mt_enter and mt_leave, without the lock of mt_the_ledger. */
void mt_sites_send(mt_account *account, uint64_t route);

/* Both need that lock. After the first, what the aggregate keeps counts as retained by `site`,
 * unless it has a site already. The second moves its blocks to the site, before it is dropped. */
void mt_sites_attach(mt_own_site *site, mt_aggregate *aggregate);
void mt_sites_take_over(mt_aggregate *aggregate);

/* A reachability check; see inspect/retention.h. Call the first just before the worker is copied.
 * In the copy, the second gives the index of a ledger entry's site, or -1. Back in the worker, the
 * third stores each site's bytes and sends the changes; after a failure, pass NULL to count all
 * that has not been freed. */
void mt_sites_begin_check(void);
int mt_sites_place_of(const mt_ledger_entry *entry);
void mt_sites_take_check(const int64_t reachable_bytes[MT_OWN_SITES]);

/* Freezes the retained bytes of that kind of sample, once their frees can no longer be seen. */
void mt_sites_settle(mt_sample_kind kind);

void mt_sites_restart(void);

#endif
