#include "account/aggregates.h"

#include <string.h>

enum { AGGREGATES = 8192 }; /* for the requests that run in a worker at once, and its cohorts */

/* A variable, so that nothing is allocated inside malloc; pages never written cost nothing. */
MT_LARGE struct {
    int count;
    mt_aggregate *free;
    mt_owner nobody; /* has the mappings that were forgotten */
    mt_aggregate all[AGGREGATES];
    mt_ledger mappings; /* only its ranges */
} mt_aggregates;

mt_aggregate *mt_aggregate_for(mt_aggregate **list, const mt_origin *origin)
{
    mt_aggregate *aggregate = *list;
    while (aggregate && memcmp(&aggregate->origin, origin, sizeof *origin) != 0) {
        aggregate = aggregate->next;
    }
    if (aggregate) {
        return aggregate;
    }
    if (mt_aggregates.free) {
        aggregate = mt_aggregates.free;
        mt_aggregates.free = aggregate->next;
    }
    else if (mt_aggregates.count < AGGREGATES) {
        aggregate = &mt_aggregates.all[mt_aggregates.count++];
    }
    else {
        return NULL;
    }
    *aggregate = (mt_aggregate){.origin = *origin, .next = *list};
    return *list = aggregate;
}

mt_aggregate *mt_aggregate_of_persistent(const mt_owner *owner)
{
    size_t place = ((uintptr_t)owner - (uintptr_t)mt_aggregates.all) / sizeof *mt_aggregates.all;
    return place < AGGREGATES && owner == &mt_aggregates.all[place].persistent
               ? &mt_aggregates.all[place]
               : NULL;
}

void mt_aggregate_drop(mt_aggregate **list)
{
    mt_aggregate *aggregate = *list;
    mt_samples_forget(&aggregate->persistent);
    mt_samples_forget(&aggregate->transient);
    *list = aggregate->next;
    aggregate->profiled = NULL;
    aggregate->next = mt_aggregates.free;
    mt_aggregates.free = aggregate;
}

void mt_samples_map(mt_owner *owner, uintptr_t start, uintptr_t end, int64_t scale)
{
    mt_ledger_map(&mt_aggregates.mappings, owner, start, end, scale);
}

void mt_samples_unmap(uintptr_t start, uintptr_t end)
{
    int64_t ignored = 0;
    mt_ledger_unmap(&mt_aggregates.mappings, start, end, NULL, &ignored);
}

void mt_samples_transfer(mt_owner *from, mt_owner *to)
{
    /* Ranges first, or mt_the_ledger would take the mapped bytes for those of its own ranges. */
    mt_ledger_transfer_ranges(&mt_aggregates.mappings, from, to);
    mt_ledger_transfer(&mt_the_ledger, from, to);
}

void mt_samples_forget(mt_owner *owner)
{
    mt_ledger_transfer_ranges(&mt_aggregates.mappings, owner, &mt_aggregates.nobody);
    mt_ledger_forget_blocks(&mt_the_ledger, owner);
}

void mt_aggregates_restart(void)
{
    mt_wipe(&mt_aggregates, sizeof mt_aggregates);
}
