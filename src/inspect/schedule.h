/* When a worker is inspected.
 *
 * The worker keeps its own schedule. The intervals, counted in requests, double from one inspection
 * to the next, and nothing is inspected while the worker neither grows nor is suspected. When one
 * is due it asks the collector, which lets one worker of the server have a copy at a time, and the
 * answer comes in the orders of a later request. */
#ifndef MEMTRACK_INSPECT_SCHEDULE_H
#define MEMTRACK_INSPECT_SCHEDULE_H

#include "account/account.h"
#include "inspect/object_model.h"

/* With the interpreter's lock, when a request has finished running scripts. May make a copy. */
void mt_inspect_if_due(const mt_object_model *model);

/* A request of that route has ended, and still owns its samples. Between mt_enter and mt_leave. */
void mt_inspections_count(uint64_t route, const mt_account *request);

/* Whether samples of small objects matter now: a holder is suspect, or inspections fail. */
bool mt_inspections_need_samples(void);

/* In a worker that another has forked, while it has one thread. */
void mt_inspections_restart(void);

/* A worker has one copy at a time, so other users of copies pause inspections. Pausing fails during
 * an inspection. Any thread may resume. */
bool mt_inspections_pause(void);
void mt_inspections_resume(void);

#endif
