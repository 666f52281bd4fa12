/* True peaks for mod_php. It frees everything inside its handler, and the figure in its own note
 * includes chunks cached from earlier scripts, so the peak is asked of the engine instead. */
#ifndef MEMTRACK_RUNTIME_PHP_H
#define MEMTRACK_RUNTIME_PHP_H

#include "model/measures.h"

/* Adds the binding. False if mod_php is not loaded. */
bool mt_php_bind(void);

/* The engine took a chunk from the kernel, or gave some back. */
void mt_php_mapped(const void *start, int64_t bytes);
void mt_php_unmapped(int64_t bytes);

#endif
