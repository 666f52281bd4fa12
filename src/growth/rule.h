/* Is a route growing? Each child is judged alone, by its requests and not by the clock: on a sum
 * over children, one step in each of them looks like a leak. docs/measures.md gives the rule. */
#ifndef MEMTRACK_GROWTH_RULE_H
#define MEMTRACK_GROWTH_RULE_H

#include "base/kept.h"

enum { MT_CHECKPOINTS = 7, MT_TROUGH_CHECKPOINTS = 5 };

/* Where a slope is measured from. */
typedef struct {
    int64_t age, kept_bytes, time;
} mt_anchor;

/* What is left after each collection of garbage. */
typedef struct {
    bool is_falling;
    int64_t turn_bytes; /* the least of this fall, or the most of this rise */
    int64_t turn_age;
    int64_t trough_age, peak_age; /* of the last turns */
    int64_t level_bytes;
    int64_t checkpoints[MT_TROUGH_CHECKPOINTS];
} mt_troughs;

/* One route in one child. It starts zeroed. */
typedef struct {
    int64_t top_bytes, level_bytes;
    int64_t recent_bytes; /* the most in the last few requests */
    int64_t last_bytes;   /* after the request before */
    int64_t most_connections;
    int64_t newcomers; /* requests that may yet be setting up one of those connections */
    int64_t checkpoint_age;
    int64_t step_bytes, step_requests;   /* the last step's rise, and the wait for it */
    int doublings;                       /* steps in a row that doubled both */
    int64_t checkpoints[MT_CHECKPOINTS]; /* the route's request counts, oldest first */
    mt_troughs troughs;
    mt_anchor older, newer;
} mt_growth;

/* One request of the route has ended. */
typedef struct {
    int64_t age;            /* its number among the route's requests in this child */
    int64_t route_requests; /* and among those in all children */
    int64_t kept_bytes;     /* what this child now keeps for the route */
    int64_t time;
    int64_t connections; /* open in this child */
} mt_growth_step;

/* Requests from before the route kept anything in this child need no call. */
void mt_growth_update(mt_growth *growth, mt_growth_state *shared, const mt_growth_step *step);

#endif
