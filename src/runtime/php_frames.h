/* PHP's frames. Only where it was built with PHP's headers. */
#ifndef MEMTRACK_RUNTIME_PHP_FRAMES_H
#define MEMTRACK_RUNTIME_PHP_FRAMES_H

#include <stdbool.h>

/* Adds the reader. False, having added none, unless the engine is the one of the headers. */
bool mt_php_frames_start(void);

#endif
