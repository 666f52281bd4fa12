/* Stacks from an agent name a route by the worker's own row. Which row of the table that is shows
 * only when the request is counted, and httpd may still be sending its response. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_EVIDENCE_H
#define MEMTRACK_COLLECTOR_BACKENDS_EVIDENCE_H

#include "collector/duty.h"

/* Hands sound evidence to its route's culprits, now or when that is known. False without room. */
bool mt_evidence_take(const mt_collector *collector, const mt_worker *worker, mt_sample *evidence);

void mt_evidence_place_waiting(const mt_collector *collector);

#endif
