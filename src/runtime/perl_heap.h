/* Attributes to routes the memory that Perl reuses: its arenas of values, and the buffers that a
 * sub's variables keep from one call to the next. Only where it was built with Perl's headers. */
#ifndef MEMTRACK_RUNTIME_PERL_HEAP_H
#define MEMTRACK_RUNTIME_PERL_HEAP_H

#include <stdint.h>

/* Before mt_rebind_apply, once Perl is known to be the version of the headers. */
void mt_perl_heap_bind(void);

/* For mt_runtime.sampled. */
void mt_perl_heap_sampled(const void *block, int64_t weight);

#endif
