/* PHP's own error at memory_limit, which FastCGI carries to httpd's error log. Without an agent, it
 * is the only sign of PHP's memory use. */
#ifndef MEMTRACK_MODEL_PHP_ERROR_H
#define MEMTRACK_MODEL_PHP_ERROR_H

#include "base/orders.h"
#include "model/record.h"

typedef struct {
    int64_t line;        /* 0 if there is no such error */
    int64_t held_bytes;  /* the least that the script can have held */
    int64_t tried_bytes; /* what it was refused on top of that */
    char file[MT_LONGEST_FRAME_TEXT];
} mt_php_error;

/* What a request's script has sent to the error log so far. It starts zeroed. */
typedef struct {
    bool has_messages, has_error, has_other_fatal;
    bool is_first;        /* the error came before any other text */
    bool is_after_output; /* and too late for PHP to answer with status 500 */
} mt_php_log;

/* Takes the request's next message. Sets `error` if it holds the first that looks like one. */
void mt_php_log_read(mt_php_log *log, const char *message, bool has_output, mt_php_error *error);

/* Whether the script really died of it. PHP does not mark where a message ends, so a client's text
 * that a script logs can read exactly like the error. So the status and the other messages must fit
 * a fatal error too. */
bool mt_php_log_shows_death(const mt_php_log *log, int64_t status);

/* Makes the record that of a request which died of the error. `error` may hold anything. */
void mt_php_error_count(const mt_php_error *error, mt_record *record);

/* The error's line as the one stack of a batch. `error` may hold anything. */
void mt_php_error_sample(const mt_php_error *error, uint64_t route, uint64_t batch,
                         mt_sample *sample);

#endif
