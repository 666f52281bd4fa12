/* PHP's frames. Only where it was built with PHP's headers. */
#ifndef MEMTRACK_RUNTIME_PHP_FRAMES_H
#define MEMTRACK_RUNTIME_PHP_FRAMES_H

#include "account/account.h"

/* Adds the reader. False, having added none, unless the engine is the one of the headers. */
bool mt_php_frames_start(void);

/* From an observer of the error that ends a script at its memory limit, with that error's file,
 * line and message. Tells the account what was refused, and where. */
void mt_php_frames_blame_refusal(mt_account *account, const void *file, uint32_t line,
                                 const void *message);

#endif
