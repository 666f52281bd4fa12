#include "growth/retire.h"

#include <math.h>

enum {
    BIRTH_REQUESTS = 8,   /* in which an application loads */
    YOUNG_REQUESTS = 100, /* a life shorter than this costs more in starts than it saves */
    WORKER_START_MICROS = 1000000,
    QUARTERS = 4
};

static int64_t one_and_a_half_times(int64_t bytes)
{
    return mt_add(bytes, bytes / 2);
}

bool mt_is_oversized(mt_retirements *group, mt_retiree *worker, const mt_worker_size *size)
{
    if (size->own_bytes <= size->limit_bytes) {
        if (size->requests >= YOUNG_REQUESTS && !MT_LOAD(worker->is_past_start_up)) {
            MT_STORE(worker->is_past_start_up, true);
            MT_STORE(group->has_fitted, true);
        }
        return false;
    }
    if (MT_LOAD(worker->raised_bytes)) {
        return size->own_bytes > MT_LOAD(worker->raised_bytes);
    }
    /* If another worker has stayed within the limit, this young one has only met a large
     * request. */
    if (MT_LOAD(worker->is_past_start_up) || size->requests > YOUNG_REQUESTS ||
        atomic_exchange(&group->has_fitted, false)) {
        MT_STORE(worker->is_past_start_up, true);
        return true;
    }
    if (size->requests >= BIRTH_REQUESTS) {
        MT_STORE(worker->raised_bytes, one_and_a_half_times(size->own_bytes));
        MT_ADD(group->born_large, 1);
    }
    return false;
}

bool mt_take_retirement_permit(mt_retirements *group, const mt_worker_size *size, int64_t workers,
                               int64_t now)
{
    int64_t per_second = mt_max(workers / QUARTERS, 1);
    per_second *= size->own_bytes > one_and_a_half_times(size->limit_bytes) ? QUARTERS : 1;
    int64_t last = MT_LOAD(group->last_retired_at);
    if (fabs((double)now - (double)last) * (double)per_second < WORKER_START_MICROS ||
        !atomic_compare_exchange_strong(&group->last_retired_at, &last, now)) {
        return false;
    }
    MT_ADD(group->retired, 1);
    return true;
}
