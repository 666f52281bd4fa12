/* Is a route growing? The one rule, for the module, the agents and the tool.
 *
 * It pools the evidence of all workers, living and dead, and goes by requests and not by the clock.
 * An answer stands until there is evidence against it.
 * docs/internals/growth.md has the method. */
#ifndef MEMTRACK_GROWTH_RULE_H
#define MEMTRACK_GROWTH_RULE_H

#include "base/atomics.h"
#include "growth/ages.h"

typedef enum { MT_GROWTH_TOO_EARLY, MT_GROWTH_NONE, MT_GROWTH_STEADY } mt_growth_verdict;

/* What has become of the growth since the workers were last replaced. */
typedef enum {
    MT_RELOAD_NO_LEAK, /* it was not growing then, or there has been no reload */
    MT_RELOAD_TOO_EARLY,
    MT_RELOAD_STILL_LEAKING,
    MT_RELOAD_PAUSED, /* it has stopped, and no change to its code is known */
    MT_RELOAD_FIXED   /* it has stopped with a change to its code */
} mt_reload_outcome;

typedef struct {
    mt_growth_verdict verdict;
    bool is_suspected; /* not growing yet, but the evidence leans that way */
    bool is_leak;      /* growing, for longer than a cache is likely to */
    mt_reload_outcome since_reload;
    /* This many more requests clear the route if it gains nothing. 0 if it is not waiting for
     * that, or is gaining, since nobody can tell how long that goes on. */
    int64_t requests_needed;
    int64_t bytes_per_request;         /* 0 unless it is growing or suspected */
    int64_t requests;                  /* that the evidence so far covers */
    int64_t pace_requests, pace_start; /* the latest of those, and the time since which they came */
} mt_growth_answer;

/* One route's evidence. It starts zeroed, holds no pointer, and may lie in shared memory: nobody
 * waits for it, and whatever is written over it changes only the answer. */
typedef struct {
    /* The answer, which anybody may read at any time. */
    mt_word verdict, is_suspected, is_leak, since_reload, requests_needed, bytes_per_request;
    mt_word requests;
    struct {
        mt_word requests, time;
    } older, newer; /* where the pace is measured from */

    mt_word shown_at;    /* when the present code was first seen to grow */
    mt_word reloaded_at; /* when workers began that have not shown that growth */
    mt_word changed_at;  /* when the culprit's file last changed; anybody may set it */

    mt_word reloads;
    mt_word locked_at; /* the rest belongs to whoever set this */
    int64_t reloads_seen;
    /* The evidence since the route was last cleared of growth, or of doubt. */
    struct mt_growth_trial {
        double requests;
        double oldest_age;              /* since the last reload */
        double high_bytes, doubt_bytes; /* the largest in any worker */
        bool is_clear;
        struct mt_growth_turnover {
            double age_sum;            /* over all requests */
            double requests, mean_age; /* at the last check */
            bool is_recycling;         /* workers are replaced, and grow no older */
        } turnover;
        mt_ages ages;
    } trial;
    /* While the route is growing. */
    struct mt_growth_rise {
        double rate;
        double missing_requests; /* by which the gains have fallen behind the rate */
        bool is_retried;         /* by the workers of a reload */
        double ending_requests;  /* that many end it */
        /* What the oldest workers have served and gained since they fell behind. */
        double slow_requests, slow_bytes;
    } rise;
    double last_end_bytes; /* the size at which the last rise ended */
    /* Of a rise that is known to have an end: it was freed, or it ended there twice in a row. */
    double warm_up_age, warm_up_bytes;
} mt_growth_state;

/* Adds a worker's evidence, which may be hostile or empty. `now` is in microseconds. Any thread of
 * any process. In the rare case that another stays busy with the state, the evidence is dropped. */
void mt_growth_add(mt_growth_state *state, const mt_growth_evidence *evidence, int64_t now);

/* The workers are being replaced, perhaps by other code. The answer stands until they
 * contradict it. Add no more evidence from the old workers. */
void mt_growth_reload(mt_growth_state *state);

mt_growth_answer mt_growth_answer_of(const mt_growth_state *state);

/* Tells a fix from a pause, for growth that was seen at `shown_at`. Other outcomes stay. */
mt_reload_outcome mt_growth_outcome(const mt_growth_state *state, int64_t outcome,
                                    int64_t shown_at);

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
