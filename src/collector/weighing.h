/* How each piece of evidence changes its route's case. */
#ifndef MEMTRACK_COLLECTOR_WEIGHING_H
#define MEMTRACK_COLLECTOR_WEIGHING_H

#include "collector/duty.h"

/* False if its row has gone to another route, or it was sampled for the sake of another. */
bool mt_is_wanted(const mt_collector *collector, const mt_evidence *evidence);

/* `culprit` is what its stack blames. */
void mt_weigh(const mt_collector *collector, const mt_evidence *evidence,
              const mt_culprit *culprit);

/* Forgets the lines of leaks that have been fixed, which would else be blamed for a plateau. */
void mt_close_fixed_cases(const mt_collector *collector);

/* Names each route's first culprit in the error log, once. */
void mt_log_new_culprits(const mt_collector *collector);

#endif
