/* A copy of this worker, which walks the heap while the worker goes on.
 *
 * The application notices nothing: no fork handler runs, no signal comes, and waitpid(-1) does not
 * find the copy. That closes every descriptor, and may then make no system call that has an effect
 * outside it. It ends by a timer of its own, whatever becomes of the worker.
 *
 * Its exit status is always 0. If the worker ends first, a master that is process 1 of a container
 * inherits the copy, and gunicorn shuts down when any child exits with 3 or 4. */
#ifndef MEMTRACK_INSPECT_COPY_H
#define MEMTRACK_INSPECT_COPY_H

#include "inspect/summary.h"

/* Once in each worker, while it has one thread. */
void mt_copies_start(void);

/* Called once, on a thread of its own that has every signal blocked. The answer has a heap's note
 * whatever the outcome, and lasts until this returns. */
typedef void mt_answer_taker(const mt_answer *answer);

/* Whether there is memory for the copy of a worker of that size. */
bool mt_copy_fits(int64_t anon_bytes);

/* With the interpreter's lock, between mt_enter and mt_leave. Returns false, with the outcome in
 * `failure`, if `take` will not be called. */
bool mt_copy_start(const mt_question *question, mt_answer_taker *take, mt_heap_note *failure);

#endif
