#include "collector/samples.h"

#include "collector/scoring.h"

/* Returns the profile's id for the worker at that index. It is negative, so that it equals no
 * child's pid. If the index has been reused, what the earlier worker retained is cleared first. */
static int32_t check_in(const mt_segment *segment, int place)
{
    uint64_t *known = &segment->header->profiled_workers[place];
    if (*known && *known != segment->backends->workers[place].id) {
        mt_profile_table_forget(segment->profile, -1 - place);
        *known = 0;
    }
    return -1 - place;
}

void mt_sample_take(const mt_collector *collector, const mt_sample *sample, const mt_worker *worker)
{
    const mt_segment *segment = collector->segment;
    if (sample->kind < MT_CULPRIT_KINDS) {
        mt_score(collector, sample);
    }
    else if (worker) {
        int place = (int)(worker - segment->backends->workers);
        mt_segment_profile(segment, sample, check_in(segment, place), collector->now);
        segment->header->profiled_workers[place] = worker->id;
    }
}

static void receive(const mt_collector *collector, const void *message, size_t size)
{
    if (mt_sample_is_sound(message, size)) {
        mt_sample_take(collector, message, NULL);
    }
}

static void forget_gone_workers(const mt_collector *collector)
{
    for (int i = 0; i < MT_WORKERS && MT_LOAD(collector->segment->profile->is_used); i++) {
        check_in(collector->segment, i);
    }
}

static void tick(const mt_collector *collector)
{
    mt_look_for_fixes(collector);
    mt_log_new_culprits(collector);
}

const mt_duty mt_samples_duty = {.message_type = MT_MESSAGE_SAMPLE,
                                 .receive = receive,
                                 .flush = forget_gone_workers,
                                 .tick_interval = APR_USEC_PER_SEC,
                                 .tick = tick};
