/* A profile's whole stacks, in the order that a flame graph and folded stacks need. */
#ifndef MEMTRACK_MODEL_PROFILE_STACKS_H
#define MEMTRACK_MODEL_PROFILE_STACKS_H

#include "model/profile.h"

/* The sites that have the same functions and lines, frame for frame. */
typedef struct {
    const mt_site *site; /* one of them */
    double amount;
    int shared_depth; /* how many outer frames it has in common with the stack before */
} mt_stack_total;

/* The stacks that have some of `amount`, sorted from the outside in, so that those with the same
 * callers are neighbours. One without a site ends them. */
const mt_stack_total *mt_profile_stacks(apr_pool_t *pool, const mt_profile *profile,
                                        mt_amount amount);

/* Level 0 is the outermost frame. */
static inline const mt_frame *mt_frame_at_level(const mt_site *site, int level)
{
    return site->frames[site->depth - 1 - level];
}

#endif
