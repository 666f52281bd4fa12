/* Tells a leak from what is merely still there. The samples that a few requests of a route leave
 * behind make a cohort, which then ages while the route serves more. Caches let go of their part
 * and garbage is collected. It is sent once no more is left than the route's growth explains.
 *
 * It is sent again each time its age has doubled, and a new one starts at the age of all before
 * it. So a line is named early, a slow cache is cleared later, and the cost falls to nothing. */
#ifndef MEMTRACK_ACCOUNT_COHORTS_H
#define MEMTRACK_ACCOUNT_COHORTS_H

#include "account/top_stacks.h"

/* Whether the latest request under orders for this suspect left its cohort with no use for the
 * stacks of the next. Without a lock. */
bool mt_cohort_is_waiting(int64_t suspect);

/* Whether a block of that size could be the growing block of a suspect whose cohort has found
 * nothing. Without a lock. */
bool mt_cohort_wants_block(int64_t suspect, int64_t size);

/* A request with orders to seek a leak has ended in this route. Its cohort may take what the
 * capture's aggregates keep, and may fill `top`. With the lock of mt_the_ledger. */
void mt_cohort_add(uint64_t route, const mt_account *request, mt_top_stacks *top);

void mt_cohorts_restart(void);

#endif
