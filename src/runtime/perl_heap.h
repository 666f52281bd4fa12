/* True owners for what Perl reuses: its arenas of values, and the buffers that a sub's variables
 * keep from one call to the next. Only where it was built with Perl's headers. */
#ifndef MEMTRACK_RUNTIME_PERL_HEAP_H
#define MEMTRACK_RUNTIME_PERL_HEAP_H

/* Before mt_rebind_apply, once Perl is known to be the version of the headers. */
void mt_perl_heap_bind(void);

#endif
