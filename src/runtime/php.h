/* PHP, for those that read more of its state than a runtime does. */
#ifndef MEMTRACK_RUNTIME_PHP_H
#define MEMTRACK_RUNTIME_PHP_H

#include <stdbool.h>

/* Once the core has started: whether the loaded engine is the one of the headers. */
bool mt_php_is_known(void);

/* `watcher` is called after each script's last line, while its globals are still there. Only for a
 * known engine, and a thread that is bound to an account. */
void mt_php_watch_scripts(void (*watcher)(void));

#endif
