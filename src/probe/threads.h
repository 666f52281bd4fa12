/* Charges a thread to the request that starts it, until it has ended and is joined or detached. So
 * threads that never end, or are never joined, are their route's leak. */
#ifndef MEMTRACK_PROBE_THREADS_H
#define MEMTRACK_PROBE_THREADS_H

/* Adds the bindings. Returns NULL, or the name of a function that stands in the way. */
const char *mt_threads_bind(void);

#endif
