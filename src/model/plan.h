/* Divides memory among groups of processes, so that all can be at their largest together.
 *
 * The method is progressive filling. First each group gets one process. Then the group that has the
 * fewest bytes gets more, until each has as many as it wants (max-min fairness). So a modest group
 * keeps its setting, and the largest are cut. What is left after that raises all by the same
 * factor. A "room" is the free memory under one limit, and a group stops when any of its rooms is
 * full. */
#ifndef MEMTRACK_MODEL_PLAN_H
#define MEMTRACK_MODEL_PLAN_H

#include "model/snapshot.h"

typedef struct {
    int64_t process_bytes; /* above 0 */
    int64_t wanted;        /* processes; MT_ABSENT for as many as it can get */
    mt_list *rooms;        /* int, indexes in the array of rooms; at least one */

    /* The result. Its bytes hold that many processes, and not one more. */
    int64_t processes, bytes;
    bool is_full;
} mt_plan_group;

/* Takes the groups' bytes out of `rooms`. */
void mt_plan_divide(mt_plan_group *groups, int count, int64_t *rooms);

#endif
