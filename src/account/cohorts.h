/* Tells leaked blocks from those that are only slow to be freed. The samples that a few requests of
 * a route leave behind form a cohort, which then ages while the route serves more: caches evict
 * their part and garbage is collected. Its stacks are sent once what is left is no more than the
 * route's growth rate explains.
 *
 * It is sent again each time its age has doubled, and the next cohort must reach the age of all
 * earlier ones together. So a line is named early, a slow cache is cleared later, and the cost per
 * request tends to zero. */
#ifndef MEMTRACK_ACCOUNT_COHORTS_H
#define MEMTRACK_ACCOUNT_COHORTS_H

#include "account/top_stacks.h"

/* Whether the suspect's cohort is not gathering, so that the next request need take no stacks.
 * Without a lock. */
bool mt_cohort_is_waiting(int64_t suspect);

/* Whether a block of that size could be the growing block of a suspect whose cohort has found
 * nothing. Without a lock. */
bool mt_cohort_wants_block(int64_t suspect, int64_t size);

/* A request with orders to seek a leak has ended in this route. Its cohort may take what the
 * capture's aggregates keep, and may fill `top`. With the lock of mt_the_ledger. */
void mt_cohort_add(uint64_t route, const mt_account *request, mt_top_stacks *top);

void mt_cohorts_restart(void);

#endif
