/* Is a route growing? The one rule, for the module, the agents and the tool.
 *
 * It pools the gains of all workers, living and dead, and counts time in requests. An answer
 * stands until new gains contradict it. docs/internals/growth.md has the method. */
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
    bool is_suspected; /* not growing yet, but the odds favour a leak */
    bool is_leak;      /* growing, for longer than a cache is likely to */
    mt_reload_outcome since_reload;
    /* This many more requests clear the route if it gains nothing. 0 if it is not waiting for
     * that, or is gaining, since nobody can tell how long that goes on. */
    int64_t requests_needed;
    int64_t bytes_per_request;         /* 0 unless it is growing or suspected */
    int64_t requests;                  /* that the rule has seen so far */
    int64_t pace_requests, pace_start; /* for a request rate: so many since this time */
} mt_growth_answer;

/* The rule's state for one route. It starts zeroed, holds no pointer, and may lie in shared memory:
 * nobody waits for it, and corrupt contents change only the answer. */
typedef struct {
    /* The answer, which anybody may read at any time. */
    mt_word verdict, is_suspected, is_leak, since_reload, requests_needed, bytes_per_request;
    mt_word requests;
    struct {
        mt_word requests, time;
    } older, newer; /* two checkpoints; the request rate is measured from the older */

    mt_word shown_at;    /* when the present code was first seen to grow */
    mt_word reloaded_at; /* when workers began that have not shown that growth */
    mt_word changed_at;  /* when the culprit's file last changed; anybody may set it */

    mt_word reloads;
    mt_word locked_at; /* a try-lock on the fields below: when it was taken, or 0 */
    int64_t reloads_seen;
    /* The gains pooled so far. It is emptied when a rise ends, when a growing route is reloaded,
     * and when a new worker joins a route that `is_clear`. */
    struct mt_growth_history {
        double requests;
        double oldest_age;                    /* since the last reload */
        double high_bytes, fluctuation_bytes; /* the largest in any worker */
        uint8_t is_clear; /* no flag is a bool, since a corrupt one would be undefined */
        struct mt_growth_turnover {
            double age_sum;            /* over all requests */
            double requests, mean_age; /* at the last check */
            uint8_t is_recycling;      /* workers are replaced, and grow no older */
        } turnover;
        mt_ages ages;
    } history;
    /* While the route is growing. */
    struct mt_growth_rise {
        double rate;
        double missing_requests; /* the CUSUM statistic: requests' worth of gain missed */
        uint8_t is_retested;     /* the workers of a reload are testing it again */
        double ending_requests;  /* the CUSUM threshold */
        /* What the oldest workers have served and gained since they fell behind. */
        double slow_requests, slow_bytes;
    } rise;
    double last_end_bytes; /* the size at which the last rise ended */
    /* The age and size of a rise that proved bounded: it was freed, or ended at the same size twice
     * in a row. The next rise must reach twice one of them. */
    double warm_up_age, warm_up_bytes;
} mt_growth_state;

/* Adds one interval of a worker, which may be corrupt or empty. `now` is in microseconds. For any
 * thread of any process. In the rare case that the lock stays taken, the interval is dropped. */
void mt_growth_add(mt_growth_state *state, const mt_gains *gains, int64_t now);

/* The workers are being replaced, perhaps by other code. The answer stands until they contradict
 * it. Add no more intervals from the old workers. */
void mt_growth_reload(mt_growth_state *state);

mt_growth_answer mt_growth_answer_of(const mt_growth_state *state);

/* Refines MT_RELOAD_PAUSED by when the culprit's file changed, for growth that was first seen at
 * `shown_at`. Other outcomes are returned as they are. */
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

/* A smaller sampling interval in bytes, if that would decide a suspected or reloaded route sooner;
 * else 0. It is at least 1 KiB, and gives a request that allocates `heap_bytes` no more than 16
 * samples, of which it keeps one. */
int64_t mt_growth_sampling_interval(const mt_growth_state *state, int64_t heap_bytes);

#endif
