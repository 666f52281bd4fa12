/* Charges a thread to the request that starts it, until it has ended and is joined or detached. So
 * threads that never end, or are never joined, are their route's leak. */
#ifndef MEMTRACK_PROBE_THREADS_H
#define MEMTRACK_PROBE_THREADS_H

#include <stdint.h>

/* Passes a number from a thread that is bound to a request to each thread that it creates. */
typedef struct {
    uint64_t (*in_creator)(void);
    void (*in_new_thread)(uint64_t number); /* not called for 0 */
} mt_thread_watcher;

void mt_threads_watch(mt_thread_watcher given);

/* Adds the bindings. Returns NULL, or the name of a function that cannot be wrapped. */
const char *mt_threads_bind(void);

#endif
