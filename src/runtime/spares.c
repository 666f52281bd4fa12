#include "runtime/spares.h"

#include "account/account.h"

/* Garbage can look used until it is collected, some requests later. */
enum { MOST_LOOKS_IN_USE = 50 };

static mt_spare *find(mt_spares *spares, const void *block)
{
    for (int i = 0; i < spares->count; i++) {
        if (spares->items[i].block == block) {
            return &spares->items[i];
        }
    }
    return NULL;
}

void mt_spares_watch(mt_spares *spares, mt_spare spare)
{
    if (!mt_enter_ledger()) {
        return;
    }
    mt_spare *place = find(spares, spare.block);
    if (place && !spare.weight) {
        spare.weight = place->weight;
    }
    if (!place && spare.weight) {
        place = &spares->items[spares->count < MT_SPARES ? (unsigned)spares->count++
                                                         : spares->next_victim++ % MT_SPARES];
    }
    if (place) {
        *place = spare;
    }
    mt_leave_ledger();
}

/* The stack that allocated it is forgotten too: that line does not hold it either. */
static void take_over(const mt_spare *spare)
{
    uintptr_t address = (uintptr_t)spare->block;
    mt_ledger_remove(&mt_the_ledger, address, NULL);
    mt_ledger_add(&mt_the_ledger, mt_current_owner(), MT_KEPT_HEAP, address, spare->weight);
}

/* Returns whether it is to be watched further. */
static bool follow(mt_spare *spare, mt_spare_state state)
{
    if (state == MT_SPARE_IN_USE && spare->was_idle) {
        take_over(spare);
    }
    if (state != MT_SPARE_ELSEWHERE) {
        spare->was_idle = state == MT_SPARE_IDLE;
        spare->looks_in_use = spare->was_idle ? 0 : spare->looks_in_use + 1;
    }
    return state != MT_SPARE_NEVER && spare->looks_in_use < MOST_LOOKS_IN_USE;
}

void mt_spares_review(mt_spares *spares, mt_spare_state (*look)(mt_spare *spare, void *context),
                      void *context)
{
    if (!MT_LOAD(spares->count) || !mt_enter_ledger()) {
        return;
    }
    int count = 0;
    for (mt_spare *at = spares->items, *end = at + spares->count; at < end; at++) {
        if (mt_ledger_holds(&mt_the_ledger, (uintptr_t)at->block) &&
            follow(at, look(at, context))) {
            spares->items[count++] = *at;
        }
    }
    MT_STORE(spares->count, count);
    mt_leave_ledger();
}
