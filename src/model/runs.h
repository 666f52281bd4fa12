/* What is worth remembering of a run of the server. */
#ifndef MEMTRACK_MODEL_RUNS_H
#define MEMTRACK_MODEL_RUNS_H

#include "model/snapshot.h"

/* A running request that holds this much may be the reason for a kill. */
#define MT_NOTEWORTHY_RUNNING_BYTES (16 * MT_MIB)

/* Fills in a cleared run, whose `ended` is set, with a bounded part of the snapshot. A worker that
 * has just died in a large request counts as part of a killed run's end.
 * It shares the snapshot's texts, and cuts its lists short. */
void mt_run_from_snapshot(mt_run *run, const mt_snapshot *snapshot, apr_pool_t *pool);

/* A hash that changes when a route's verdict does. */
uint64_t mt_run_verdicts(const mt_run *run);

/* A hash that changes with a verdict, a culprit, a death or a large running request. */
uint64_t mt_run_fingerprint(const mt_run *run);

/* The hour in which a route's trouble at `until` began, given its mt_hour list; or MT_ABSENT. A
 * day's worth of hours that had requests and no such trouble ends the search. */
int64_t mt_troubled_since(const mt_list *hours, mt_verdict verdict, int64_t until);

#endif
