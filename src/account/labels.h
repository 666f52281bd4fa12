/* Gives a profile's samples the class and the text of the objects that they lie in.
 *
 * An object is still blank when it is allocated, so its runtime names it later: before it dies, or
 * else before its request ends. These functions enter the ledger, and may be called on any thread.
 */
#ifndef MEMTRACK_ACCOUNT_LABELS_H
#define MEMTRACK_ACCOUNT_LABELS_H

#include "account/account.h"

enum { MT_FIRST_WORDS = 6 };

typedef struct {
    int64_t size_class_bytes;
    uintptr_t words[MT_FIRST_WORDS]; /* its first words, as far as is safe; then zeros */
} mt_sampled_block;

typedef struct {
    const char *class_name;
    const char *text; /* NULL unless it is a string */
    size_t length;
    bool is_uncounted; /* another block of the same object counts for it */
} mt_block_label;

bool mt_label_find_wanted(uintptr_t address, mt_sample_kind kind, mt_sampled_block *block);

/* Whether a running request has a sample of that kind there, which has no label yet. */
static inline bool mt_label_is_wanted(uintptr_t address, mt_sample_kind kind,
                                      mt_sampled_block *block)
{
    return MT_UNLIKELY(mt_ledger_may_hold(&mt_the_ledger, address)) &&
           mt_label_find_wanted(address, kind, block);
}

/* The ledger index of this thread's request's next such sample after index `after`, or 0. */
int mt_label_next_wanted(int after);

void mt_label_set(uintptr_t address, mt_sample_kind kind, const mt_block_label *label);

static inline bool mt_is_profiled(const mt_account *account)
{
    return account && account->orders.profile.interval;
}

#endif
