#include "store/inspections.h"

#include <string.h>

/* The request that took a demand may never reach an interpreter, so the demand is offered again
 * after this. */
static const apr_interval_time_t OFFER_LASTS = APR_USEC_PER_SEC;

void mt_inspection_demand(mt_inspection_turn *turn, mt_inspected_pool *pool, apr_time_t now)
{
    MT_STORE(pool->offered_at, 0);
    MT_STORE(pool->demanded_at, now);
    MT_STORE(turn->demanded_at, now);
}

static bool is_within(apr_interval_time_t interval, apr_time_t since, apr_time_t now)
{
    return since && now >= mt_subtract(since, interval) && mt_subtract(now, interval) < since;
}

bool mt_inspection_is_demanded(const mt_inspected_pool *pool, apr_time_t now)
{
    return is_within(apr_time_from_sec(MT_DEMAND_SECONDS), MT_LOAD(pool->demanded_at), now);
}

bool mt_inspection_take_demand(const mt_inspection_turn *turn, mt_inspected_pool *pool,
                               apr_time_t now)
{
    int64_t offered_at = MT_LOAD(pool->offered_at);
    return mt_inspection_is_demanded(pool, now) && !MT_LOAD(turn->token) &&
           now >= MT_LOAD(turn->copying_until) && !is_within(OFFER_LASTS, offered_at, now) &&
           atomic_compare_exchange_strong(&pool->offered_at, &offered_at, now);
}

void mt_inspections_forget(mt_inspections *all, int pool)
{
    if (!MT_LOAD(all->pools[pool].is_inspectable)) {
        return;
    }
    for (int i = 0; i < MT_HOLDERS; i++) {
        if (MT_LOAD(all->versions[i]) && all->holders[i].pool == pool) {
            MT_STORE(all->versions[i], 0);
        }
    }
    memset(&all->pools[pool], 0, sizeof *all->pools);
}
