/* Is a route growing? The one rule, for the module, the agents and the tool.
 *
 * It pools the evidence of all workers, living and dead, and goes by requests and not by the clock.
 * An answer stands until there is evidence against it. docs/verdicts.md gives the rule in words. */
#ifndef MEMTRACK_GROWTH_RULE_H
#define MEMTRACK_GROWTH_RULE_H

#include "base/atomics.h"
#include "growth/ages.h"

typedef enum { MT_GROWTH_TOO_EARLY, MT_GROWTH_NONE, MT_GROWTH_STEADY } mt_growth_verdict;

/* What has become of a leak since the code may have changed. */
typedef enum {
    MT_RELOAD_NO_LEAK, /* it was not growing then, or there has been no reload */
    MT_RELOAD_TOO_EARLY,
    MT_RELOAD_STILL_LEAKING,
    MT_RELOAD_FIXED
} mt_reload_outcome;

typedef struct {
    mt_growth_verdict verdict;
    bool is_suspected; /* not growing yet, but the evidence leans that way */
    mt_reload_outcome since_reload;
    int64_t requests_needed;   /* roughly, to settle what is too early or suspected; else 0 */
    int64_t bytes_per_request; /* 0 unless it is growing or suspected */
    int64_t requests;          /* that the evidence so far covers */
    int64_t pace_requests, pace_start; /* the latest of those, and the time since which they came */
} mt_growth_answer;

/* One route's evidence. It starts zeroed, holds no pointer, and may lie in shared memory: nobody
 * waits for it, and whatever is scribbled on it changes only the answer. */
typedef struct {
    /* The answer, which anybody may read at any time. */
    mt_word verdict, is_suspected, since_reload, requests_needed, bytes_per_request;
    mt_word requests;
    struct {
        mt_word requests, time;
    } older, newer; /* where the pace is measured from */

    mt_word reloads;
    mt_word busy_since; /* the rest belongs to whoever set this */
    int64_t reloads_seen;
    struct mt_growth_trial {
        double requests;
        double oldest_age;
        struct mt_growth_ageing {
            double age_sum; /* over all requests */
            double checked_requests, checked_age;
            double requests; /* up to which workers were seen to grow older */
        } ageing;
        double top_bytes;
        double doubt_bytes; /* a worker's rise up to this may be undone by its next fall */
        mt_ages ages;
    } trial;
    struct mt_growth_leak {
        double rate;
        double pause_requests; /* how long one worker may gain nothing, and still be leaking */
        double proof_requests; /* how many quiet requests show that it has ended */
        double quiet_requests; /* that speak against it */
        /* What the oldest workers have served and gained since they fell behind its rate. */
        double slow_requests, slow_bytes;
    } leak;
    /* The longest and the largest rise that turned out to have an end. */
    double warm_up_age, warm_up_bytes;
} mt_growth_state;

/* Adds a worker's evidence, which may be hostile or empty. `now` is in microseconds. Any thread of
 * any process. In the rare case that another stays busy with the state, the evidence is dropped. */
void mt_growth_add(mt_growth_state *state, const mt_growth_evidence *evidence, int64_t now);

/* The workers are being replaced, perhaps by other code. The answer stands, and is tried anew.
 * Add no more evidence from the old workers. */
void mt_growth_reload(mt_growth_state *state);

mt_growth_answer mt_growth_answer_of(const mt_growth_state *state);

static inline bool mt_growth_is_steady(const mt_growth_state *state)
{
    return MT_LOAD(state->verdict) == MT_GROWTH_STEADY;
}

/* Suspected or growing: worth taking stacks for. */
static inline bool mt_growth_is_suspected(const mt_growth_state *state)
{
    return MT_LOAD(state->is_suspected) || mt_growth_is_steady(state);
}

/* A finer interval at which to sample the route's requests, where that would settle an open
 * question sooner; else 0. It costs a request that allocates `heap_bytes` a few more samples. */
int64_t mt_growth_interval(const mt_growth_state *state, int64_t heap_bytes);

#endif
