/* What jemalloc, tcmalloc and their like have besides malloc and free: C++ operators of their own,
 * which do not call those two, and other names for free. */
#ifndef MEMTRACK_PROBE_ALLOCATORS_H
#define MEMTRACK_PROBE_ALLOCATORS_H

/* After mt_heap_bind. Adds bindings for those that the program's allocator defines. Returns NULL,
 * or the name of a function that cannot be wrapped. */
const char *mt_allocators_bind(void);

#endif
