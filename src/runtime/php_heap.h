/* The blocks of PHP's own heap, for a request that is captured. Others pay nothing for this.
 * Only where it was built with PHP's headers. */
#ifndef MEMTRACK_RUNTIME_PHP_HEAP_H
#define MEMTRACK_RUNTIME_PHP_HEAP_H

#include <stdbool.h>

typedef struct {
    void (*resets_peak)(void); /* the script is about to reset its peak */
    void (*has_run)(void);     /* its last line has run, and its values are about to be freed */
} mt_php_events;

/* Before mt_rebind_apply. */
void mt_php_heap_bind(void);

/* Once the engine is known to be the one of the headers; until then the rest do nothing. */
void mt_php_heap_start(const mt_php_events *given);

/* A script starts on this thread, and its last line has run. */
void mt_php_heap_begin(void);
void mt_php_heap_end(void);

/* Offers blocks to this thread's capture from now on, if it wants them and a script runs. This may
 * be in the middle of an allocation, which then goes unseen. */
void mt_php_heap_follow(void);

bool mt_php_heap_is_followed(void);

#endif
