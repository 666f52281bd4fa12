/* The gcstat log and the URL log: where they go, and what is said when they cannot. */
#ifndef MEMTRACK_HTTPD_LOGS_H
#define MEMTRACK_HTTPD_LOGS_H

#include "httpd/module.h"
#include "model/snapshot.h"

/* With its final slash. NULL unless the error log is a regular file in an ordinary folder. */
const char *mt_error_log_folder(server_rec *s, apr_pool_t *pool);

/* In the parent. A log that cannot be opened costs one warning and is off. */
void mt_logs_open(server_rec *s, apr_pool_t *pconf);

/* In a fork of the parent that is not the collector. */
void mt_logs_close(void);

/* In a child: hands a finished request to the collector, if a log wants it. */
void mt_logs_add(const mt_record *record);

/* Adds why a log is off or losing lines. */
void mt_logs_add_notices(mt_list **notices, apr_pool_t *pool);

#endif
