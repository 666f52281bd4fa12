/* Corrects for frees that the wrappers miss. A program that stored the address of free before the
 * worker started calls the real one, which leaves a stale entry in the ledger. And a block that
 * another thread frees is not taken off the meter of the request that allocated it. */
#ifndef MEMTRACK_PROBE_STALE_H
#define MEMTRACK_PROBE_STALE_H

#include "account/account.h"

#pragma GCC visibility push(hidden)
/* Above zero while every new block is to be checked, and not only those that are sampled. */
extern mt_word mt_stale_checks_left;
#pragma GCC visibility pop

/* Nothing can be alive inside a block that malloc has just handed out, so this credits whoever the
 * ledger still has there. Before the block is charged or sampled. */
void mt_stale_check_block(const void *block, int64_t size, bool is_sampled);

/* Lowers the meter to the ledger's estimate if it is more than six standard errors above it, where
 * one is sqrt(bytes * interval). On the thread that is bound to the account. */
void mt_stale_check_meter(mt_account *account);

#endif
