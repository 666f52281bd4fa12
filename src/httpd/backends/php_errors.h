/* Learns from the error log that a FastCGI script has died at memory_limit. */
#ifndef MEMTRACK_HTTPD_BACKENDS_PHP_ERRORS_H
#define MEMTRACK_HTTPD_BACKENDS_PHP_ERRORS_H

#include "httpd/module.h"

/* The error_log hook. It sets the request's `php_error`. */
void mt_php_errors_read(const ap_errorlog_info *info, const char *message);

#endif
