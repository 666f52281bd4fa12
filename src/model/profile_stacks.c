#include "model/profile_stacks.h"

#include <stdlib.h>
#include <string.h>

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ? a : "", b ? b : "");
}

/* Offsets do not count: a function without lines is one frame, wherever in it the call is. */
static int compare_frames(const mt_frame *a, const mt_frame *b)
{
    int order = compare_texts(a->function, b->function);
    order = order ? order : compare_texts(a->file, b->file);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static int shared_depth(const mt_site *a, const mt_site *b)
{
    int level = 0;
    while (level < a->depth && level < b->depth &&
           !compare_frames(mt_frame_at_level(a, level), mt_frame_at_level(b, level))) {
        level++;
    }
    return level;
}

static int compare_stacks(const void *left, const void *right)
{
    const mt_site *a = ((const mt_stack_total *)left)->site;
    const mt_site *b = ((const mt_stack_total *)right)->site;
    int level = shared_depth(a, b);
    if (level == a->depth || level == b->depth) {
        return (int)(a->depth - b->depth);
    }
    return compare_frames(mt_frame_at_level(a, level), mt_frame_at_level(b, level));
}

const mt_stack_total *mt_profile_stacks(apr_pool_t *pool, const mt_profile *profile,
                                        mt_amount amount)
{
    mt_stack_total *stacks =
        apr_pcalloc(pool, (size_t)(profile->sites->nelts + 1) * sizeof *stacks);
    size_t count = 0, kept = 0;
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(profile, i);
        if (site->amounts[amount] > 0) {
            stacks[count++] = (mt_stack_total){site, (double)site->amounts[amount], 0};
        }
    }
    qsort(stacks, count, sizeof *stacks, compare_stacks);
    for (size_t i = 0; i < count; i++) {
        if (kept && !compare_stacks(&stacks[kept - 1], &stacks[i])) {
            stacks[kept - 1].amount += stacks[i].amount;
            continue;
        }
        stacks[i].shared_depth = kept ? shared_depth(stacks[kept - 1].site, stacks[i].site) : 0;
        stacks[kept++] = stacks[i];
    }
    stacks[kept] = (mt_stack_total){0};
    return stacks;
}
