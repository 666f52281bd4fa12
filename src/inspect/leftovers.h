/* What a route's usual request leaves reachable, from a worker's first profiled requests.
 *
 * Warm-up is the work of a few requests, and a leak that of all. So the median over requests tells
 * the two apart long before a trend can, and it repeats from one run of a test suite to the next.
 * Each sample is marked with its request, and a copy of the worker sums those that are reachable.
 */
#ifndef MEMTRACK_INSPECT_LEFTOVERS_H
#define MEMTRACK_INSPECT_LEFTOVERS_H

#include "inspect/answer.h"
#include "inspect/graph.h"

/* Between mt_enter and mt_leave, as a profiled request ends and still owns its samples. */
void mt_leftovers_mark(uint64_t route, const mt_account *request);

/* In a copy. */
void mt_leftovers_find(mt_graph *graph, mt_answer *answer);

/* On the thread that has waited for that copy, between mt_enter and mt_leave. */
void mt_leftovers_send(const mt_answer *answer);

/* In a new worker, whose ledger is empty. */
void mt_leftovers_restart(void);

#endif
