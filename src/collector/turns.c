#include "collector/turns.h"

#include <stdlib.h>

enum {
    /* A worker takes the subject's place if it is larger by this part, or has served this many
     * times as many requests. */
    LARGER_PART = 8,
    BUSIER_FACTOR = 2,
    /* Each new subject has its first inspections for free. Where workers come and go, they are
     * spaced so that they take no more than this part of one core. */
    REST_FACTOR = 25
};

/* The worker's next request takes the turn, unless it has become idle. */
static const apr_interval_time_t PATIENCE = 2 * APR_USEC_PER_SEC;

/* Who has the turn. A new collector does not know, and lets it run out. */
static struct {
    int pool;
    int64_t pid;
    apr_time_t since;
} holder;

static mt_inspection_turn *the_turn(const mt_collector *collector)
{
    return &collector->segment->header->inspection_turn;
}

/* NULL if it has gone. */
static const mt_child_slot *slot_of(const mt_segment *segment, int pool, int64_t pid)
{
    if (pool != MT_HTTPD_POOL) {
        MT_EACH_WORKER (worker, segment->backends) {
            const mt_child_slot *slot = mt_worker_slot(segment->backends, worker);
            if (worker->backend == pool && MT_LOAD(slot->pid) == pid) {
                return slot;
            }
        }
        return NULL;
    }
    for (int i = 0; i < segment->children.count; i++) {
        const mt_child_slot *slot = mt_child_at(&segment->children, i);
        if (MT_LOAD(slot->since) && MT_LOAD(slot->pid) == pid) {
            return slot;
        }
    }
    return NULL;
}

static bool may_be_subject(const mt_collector *collector, int pool, int64_t pid)
{
    const mt_inspected_pool *inspected = &collector->segment->inspections->pools[pool];
    const mt_child_slot *own = slot_of(collector->segment, pool, pid);
    const mt_child_slot *subject = slot_of(collector->segment, pool, inspected->subject.pid);
    if (!own || own == subject) {
        return own != NULL;
    }
    int64_t bytes = subject ? mt_shared_number(MT_LOAD(subject->anon_bytes)) : 0;
    return collector->now >= inspected->subject.rested_at &&
           (!subject || MT_LOAD(own->anon_bytes) > bytes + bytes / LARGER_PART ||
            MT_LOAD(own->requests) / BUSIER_FACTOR > MT_LOAD(subject->requests));
}

void mt_turn_review(const mt_collector *collector)
{
    mt_inspection_turn *turn = the_turn(collector);
    if (MT_LOAD(turn->token) && llabs(collector->now - holder.since) > PATIENCE) {
        MT_STORE(turn->token, 0);
    }
    if (MT_LOAD(turn->copying_until) && holder.pid &&
        !slot_of(collector->segment, holder.pool, holder.pid)) {
        MT_STORE(turn->copying_until, 0);
    }
    int64_t demanded_at = MT_LOAD(turn->demanded_at);
    bool waits = false;
    for (int i = 0; demanded_at && i < MT_POOLS; i++) {
        bool is_used =
            i == MT_HTTPD_POOL || MT_LOAD(collector->segment->backends->places[i].used_time);
        waits |= is_used && mt_inspection_is_demanded(&collector->segment->inspections->pools[i],
                                                      collector->now);
    }
    if (demanded_at && !waits) {
        atomic_compare_exchange_strong(&turn->demanded_at, &demanded_at, 0);
    }
}

void mt_turn_request(const mt_collector *collector, int pool, int64_t pid, int64_t token)
{
    mt_inspection_turn *turn = the_turn(collector);
    mt_inspected_pool *inspected = &collector->segment->inspections->pools[pool];
    mt_turn_review(collector);
    if (token <= MT_WHOEVER_SERVES || MT_LOAD(turn->token) ||
        collector->now < MT_LOAD(turn->copying_until) ||
        mt_inspection_is_demanded(inspected, collector->now) ||
        !may_be_subject(collector, pool, pid)) {
        return;
    }
    if (inspected->subject.pid != pid) {
        inspected->subject.pid = pid;
        inspected->subject.rested_at = collector->now;
    }
    holder.pool = pool;
    holder.pid = pid;
    holder.since = collector->now;
    MT_STORE(turn->token, token);
}

void mt_turn_begin(const mt_collector *collector, int pool, int64_t pid, const mt_turn_note *note)
{
    mt_inspection_turn *turn = the_turn(collector);
    mt_inspected_pool *inspected = &collector->segment->inspections->pools[pool];
    bool is_demanded = mt_inspection_is_demanded(inspected, collector->now);
    if (note->token == MT_WHOEVER_SERVES ? !is_demanded : pid != inspected->subject.pid) {
        return;
    }
    const mt_child_slot *slot = slot_of(collector->segment, pool, pid);
    holder.pool = pool;
    holder.pid = pid;
    MT_STORE(turn->copying_until,
             collector->now +
                 mt_copy_time_limit(slot ? mt_shared_number(MT_LOAD(slot->anon_bytes)) : 0));
    MT_STORE(turn->token, 0);
}

void mt_turn_end(const mt_collector *collector, int pool, int64_t pid, int64_t cpu_micros)
{
    mt_inspected_pool *inspected = &collector->segment->inspections->pools[pool];
    if (pid == inspected->subject.pid) {
        inspected->subject.rested_at = mt_add(
            inspected->subject.rested_at, REST_FACTOR * mt_min(mt_max(cpu_micros, 0), INT32_MAX));
    }
    MT_STORE(inspected->demanded_at, 0);
    if (!holder.pid || (holder.pool == pool && holder.pid == pid)) {
        MT_STORE(the_turn(collector)->copying_until, 0);
    }
}
