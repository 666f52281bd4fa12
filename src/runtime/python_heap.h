/* True owners for Python's small objects. Python deals them out of arenas of 1 MiB, and the route
 * that needs the next arena is the one with the most scratch data, not the one that leaks. So the
 * ledger samples the objects, and an arena counts only towards the peak. */
#ifndef MEMTRACK_RUNTIME_PYTHON_HEAP_H
#define MEMTRACK_RUNTIME_PYTHON_HEAP_H

/* Once in each child, while it has one thread. Does nothing unless Python is loaded and has its
 * usual allocator. Python may or may not have been initialised. */
void mt_python_heap_start(void);

#endif
