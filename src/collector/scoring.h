/* How each sample for a culprit changes its route's score table. */
#ifndef MEMTRACK_COLLECTOR_SCORING_H
#define MEMTRACK_COLLECTOR_SCORING_H

#include "collector/duty.h"

/* Does nothing if its row has gone to another route, or a leak sample was taken for another
 * suspect. */
void mt_score(const mt_collector *collector, const mt_sample *sample);

/* Makes the line that fills a holder the route's one culprit. So its file is watched for a fix, and
 * it stays known if the leak pauses. */
void mt_score_holder(const mt_collector *collector, uint64_t route, mt_stored_id stack);

/* Adds it to the score tables' store, and has its C frames symbolized. 0 if that is full. */
mt_stored_id mt_keep_stack(const mt_collector *collector, const mt_stack *stack);

/* Tells each route when its culprit's file has changed. Forgets the lines of leaks that have been
 * fixed, which would otherwise be blamed for a plateau. */
void mt_look_for_fixes(const mt_collector *collector);

/* Names each route's first culprit in the error log, once. */
void mt_log_new_culprits(const mt_collector *collector);

#endif
