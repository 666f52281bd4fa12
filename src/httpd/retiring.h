/* MemTrackRetire, for httpd's own children. An oversized child first tells its clients to close
 * their connections, so that none is cut off, and then stops as it does at a graceful restart. */
#ifndef MEMTRACK_HTTPD_RETIRING_H
#define MEMTRACK_HTTPD_RETIRING_H

#include "httpd/module.h"

#include "model/record.h"

/* In a new child, before the probes start. */
void mt_retiring_start(void);

/* After each request, if MemTrackRetire is set. */
void mt_retiring_check(const mt_record *record);

/* For a child that is retiring: a request begins, or a connection has ended. */
void mt_retiring_begin_request(const request_rec *r);
void mt_retiring_end_connection(void);

/* Says so if MemTrackRetire cannot work here, or is too low. */
void mt_retiring_add_notices(apr_array_header_t **notices, apr_pool_t *pool);

#endif
