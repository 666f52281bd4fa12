/* What this worker retains for each site of the profile. It shows in shares, which lie in memory
 * that all workers share. Under the lock of mt_the_ledger, except to start. */
#ifndef MEMTRACK_ACCOUNT_RETAINED_H
#define MEMTRACK_ACCOUNT_RETAINED_H

#include "account/estimates.h"

typedef struct mt_retained mt_retained;

/* `shares` are MT_SITE_SHARES in number. Without this call, nothing is retained. */
void mt_retained_start(mt_site_share *shares);
void mt_retained_restart(void);

/* The site's own; else that of whatever finds no room; else NULL. */
mt_retained *mt_retained_of(mt_site_id site);

/* From now on what the estimate keeps shows as retained by `heir`, unless it has an heir. */
void mt_retained_lend(mt_retained *heir, mt_estimate *estimate);

/* Hands what an estimate keeps to its heir, if it has one. */
void mt_retained_inherit(mt_estimate *estimate);

#endif
