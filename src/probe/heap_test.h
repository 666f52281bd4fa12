/* Proves that the heap probe sees what libc allocates and frees for its callers. Where it saw only
 * one side, correct code would read as leaking. */
#ifndef MEMTRACK_PROBE_HEAP_TEST_H
#define MEMTRACK_PROBE_HEAP_TEST_H

/* After mt_rebind_apply. Returns NULL, or what is not seen. */
const char *mt_heap_test(void);

#endif
