#include "account/estimates.h"

#include <string.h>

enum { ESTIMATES = 8192 }; /* for the requests that run in a worker at once, and its cohorts */

/* A variable, so that nothing is allocated inside malloc; pages never written cost nothing. */
MT_LARGE struct {
    int count;
    mt_estimate *free;
    mt_owner nobody; /* has the mappings that were forgotten */
    mt_estimate all[ESTIMATES];
    mt_ledger mappings; /* only its ranges */
} mt_estimates;

mt_estimate *mt_estimate_for(mt_estimate **list, const mt_origin *origin)
{
    mt_estimate *estimate = *list;
    while (estimate && memcmp(&estimate->origin, origin, sizeof *origin) != 0) {
        estimate = estimate->next;
    }
    if (estimate) {
        return estimate;
    }
    if (mt_estimates.free) {
        estimate = mt_estimates.free;
        mt_estimates.free = estimate->next;
    }
    else if (mt_estimates.count < ESTIMATES) {
        estimate = &mt_estimates.all[mt_estimates.count++];
    }
    else {
        return NULL;
    }
    *estimate = (mt_estimate){.origin = *origin, .next = *list};
    return *list = estimate;
}

mt_estimate *mt_estimate_with_lasting(const mt_owner *owner)
{
    size_t place = ((uintptr_t)owner - (uintptr_t)mt_estimates.all) / sizeof *mt_estimates.all;
    return place < ESTIMATES && owner == &mt_estimates.all[place].lasting ? &mt_estimates.all[place]
                                                                          : NULL;
}

void mt_estimate_drop(mt_estimate **list)
{
    mt_estimate *estimate = *list;
    mt_samples_forget(&estimate->lasting);
    mt_samples_forget(&estimate->passing);
    *list = estimate->next;
    estimate->profiled = NULL;
    estimate->next = mt_estimates.free;
    mt_estimates.free = estimate;
}

void mt_samples_map(mt_owner *owner, uintptr_t start, uintptr_t end, int64_t scale)
{
    mt_ledger_map(&mt_estimates.mappings, owner, start, end, scale);
}

void mt_samples_unmap(uintptr_t start, uintptr_t end)
{
    int64_t ignored = 0;
    mt_ledger_unmap(&mt_estimates.mappings, start, end, NULL, &ignored);
}

void mt_samples_transfer(mt_owner *from, mt_owner *to)
{
    /* Ranges first, or mt_the_ledger would take the mapped bytes for those of its own ranges. */
    mt_ledger_transfer_ranges(&mt_estimates.mappings, from, to);
    mt_ledger_transfer(&mt_the_ledger, from, to);
}

void mt_samples_forget(mt_owner *owner)
{
    mt_ledger_transfer_ranges(&mt_estimates.mappings, owner, &mt_estimates.nobody);
    mt_ledger_forget_blocks(&mt_the_ledger, owner);
}

void mt_estimates_restart(void)
{
    mt_wipe(&mt_estimates, sizeof mt_estimates);
}
