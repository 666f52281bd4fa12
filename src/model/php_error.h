/* PHP's own error at memory_limit, which FastCGI carries to httpd's error log. With no agent, it is
 * all that PHP tells. */
#ifndef MEMTRACK_MODEL_PHP_ERROR_H
#define MEMTRACK_MODEL_PHP_ERROR_H

#include "base/orders.h"

typedef struct {
    int64_t line;        /* 0 if there is no such error */
    int64_t held_bytes;  /* the least that the script can have held */
    int64_t tried_bytes; /* what it was refused on top of that */
    char file[MT_LONGEST_FRAME_TEXT];
} mt_php_error;

/* Looks for the error in a message of the error log. Leaves `error` alone if there is none. */
bool mt_php_error_parse(const char *message, mt_php_error *error);

/* The error's line as the one stack of a report. `error` may hold anything. */
void mt_php_error_evidence(const mt_php_error *error, uint64_t route, uint64_t report,
                           mt_evidence *evidence);

#endif
