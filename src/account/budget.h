/* How much CPU time a worker may spend on finding culprits: 2 % of all that it uses, and a reserve
 * that it can spend at once. For any thread, without a lock. */
#ifndef MEMTRACK_ACCOUNT_BUDGET_H
#define MEMTRACK_ACCOUNT_BUDGET_H

#include "base/orders.h"

/* A leak can wait and a peak cannot, so a leak leaves most of the reserve alone. */
bool mt_budget_allows(mt_evidence_kind sought);

void mt_budget_spend(int64_t micros);

#endif
