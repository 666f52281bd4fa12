/* Attributes Python's small objects to routes. Python allocates them from arenas of 1 MiB, and the
 * route that needs the next arena is the one with the most scratch data, not the one that leaks. So
 * the ledger samples the objects, and an arena counts only towards the peak. None of this needs
 * Python's headers. */
#ifndef MEMTRACK_RUNTIME_PYTHON_HEAP_H
#define MEMTRACK_RUNTIME_PYTHON_HEAP_H

#include "account/account.h"

/* Does nothing unless Python has its usual allocator. It may or may not have been initialised. */
void mt_python_heap_start(void);

/* This thread's request needs its objects sampled from now on. It can be inside any wrapper. */
void mt_python_heap_follow(void);

/* With the GIL, when the request has finished running Python: stops or resumes the sampling of
 * objects. */
void mt_python_heap_review(const mt_account *request);

#endif
