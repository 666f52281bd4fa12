/* True peaks for mod_php. It frees everything inside its handler, and the figure in its own note
 * includes chunks cached from earlier scripts, so the peak is asked of the engine instead. */
#ifndef MEMTRACK_RUNTIME_PHP_H
#define MEMTRACK_RUNTIME_PHP_H

#include "base/numbers.h"

/* Adds the binding. False if mod_php is not loaded. */
bool mt_php_bind(void);

#endif
