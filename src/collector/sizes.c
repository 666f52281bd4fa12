#include "collector/sizes.h"

static void tick(const mt_collector *collector)
{
    const mt_children *children = &collector->segment->children;
    for (int i = 0; i < children->count; i++) {
        mt_child_slot *slot = mt_child_at(children, i);
        if (MT_LOAD(slot->since)) {
            mt_child_follow_growth(children, slot, mt_child_serving_pid(slot), collector->now);
        }
    }
    mt_backends *all = collector->segment->backends;
    mt_children slots = mt_worker_slots(all);
    MT_EACH_WORKER (worker, all) {
        mt_child_follow_growth(&slots, mt_worker_slot(all, worker), worker->local_pid,
                               collector->now);
    }
}

const mt_duty mt_sizes_duty = {.tick_interval = APR_USEC_PER_SEC / 4, .tick = tick};
