/* Learns from the error log that a FastCGI script has died at memory_limit. */
#ifndef MEMTRACK_HTTPD_BACKENDS_PHP_ERRORS_H
#define MEMTRACK_HTTPD_BACKENDS_PHP_ERRORS_H

#include "httpd/request.h"

/* The error_log hook. */
void mt_php_errors_read(const ap_errorlog_info *info, const char *message);

/* Once the record has its status: sets the progress's `php_error` if the script really died. With
 * a ticket it is then left to the collector, since an agent knows better. */
void mt_php_errors_judge(mt_request *request);

/* For a request with a `php_error`, counted in `row`: makes the error's line the row's culprit. */
void mt_php_errors_blame(const mt_request *request, mt_row_id row);

#endif
