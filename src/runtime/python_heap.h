/* True owners for Python's small objects. Python deals them out of arenas of 1 MiB, and the route
 * that needs the next arena is the one with the most scratch data, not the one that leaks. So the
 * ledger samples the objects, and an arena counts only towards the peak. None of this needs
 * Python's headers. */
#ifndef MEMTRACK_RUNTIME_PYTHON_HEAP_H
#define MEMTRACK_RUNTIME_PYTHON_HEAP_H

/* Does nothing unless Python has its usual allocator. It may or may not have been initialised. */
void mt_python_heap_start(void);

#endif
