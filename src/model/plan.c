#include "model/plan.h"

/* A group grows by 1/64 at a time, so that small processes on a large machine take hundreds of
 * steps and not millions. */
enum { STEP_PARTS = 64 };

typedef enum { HAS_NONE, WANTS_MORE, IS_CONTENT } need;

static need need_of(const mt_plan_group *group)
{
    if (!group->processes) {
        return HAS_NONE;
    }
    return group->wanted <= 0 || group->processes < group->wanted ? WANTS_MORE : IS_CONTENT;
}

/* The level that progressive filling equalizes, after one more process: its bytes, or once it has
 * all that it wants, the ratio to that. */
static double level_of(const mt_plan_group *group)
{
    double next = (double)group->processes + 1;
    return need_of(group) == IS_CONTENT ? next / (double)group->wanted
                                        : next * (double)group->process_bytes;
}

/* NULL once all are full. */
static mt_plan_group *neediest(mt_plan_group *groups, int count)
{
    mt_plan_group *best = NULL;
    for (mt_plan_group *each = groups; each < groups + count; each++) {
        if (!each->is_full &&
            (!best || need_of(each) < need_of(best) ||
             (need_of(each) == need_of(best) && level_of(each) < level_of(best)))) {
            best = each;
        }
    }
    return best;
}

static int64_t bytes_left(const mt_plan_group *group, const int64_t *rooms)
{
    int64_t least = INT64_MAX;
    MT_EACH (const int, room, group->rooms) {
        least = mt_min(least, rooms[*room]);
    }
    return least;
}

static void give(mt_plan_group *group, int64_t bytes, int64_t *rooms)
{
    group->bytes += bytes;
    MT_EACH (const int, room, group->rooms) {
        rooms[*room] -= bytes;
    }
}

void mt_plan_divide(mt_plan_group *groups, int count, int64_t *rooms)
{
    for (mt_plan_group *group; (group = neediest(groups, count));) {
        int64_t step = mt_max(group->processes / STEP_PARTS, 1);
        if (group->processes < group->wanted) {
            step = mt_min(step, group->wanted - group->processes);
        }
        step = mt_min(step, bytes_left(group, rooms) / group->process_bytes);
        group->processes += step;
        group->is_full = !step;
        give(group, step * group->process_bytes, rooms);
    }
    for (mt_plan_group *group = groups; group < groups + count; group++) {
        give(group, bytes_left(group, rooms), rooms);
    }
}
