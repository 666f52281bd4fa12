/* Turns a request's account into a record, and hands that to each store. */
#ifndef MEMTRACK_HTTPD_RECORD_H
#define MEMTRACK_HTTPD_RECORD_H

#include "httpd/request.h"

/* The request's figures so far, on its own thread. The process deltas, which need the request's
 * end, are absent. */
void mt_request_figures(mt_request *request, int64_t values[MT_MEASURE_COUNT]);

/* One of them by its measure's name. Absent if there is no such measure. */
int64_t mt_request_figure(mt_request *request, const char *name);

/* Ends the request. Once its pool is gone, on an unbound thread, between mt_enter and mt_leave. */
void mt_record_request(mt_request *request);

/* Call shortly before that. It prefetches the shared memory, so that the cache misses overlap. */
void mt_record_prefetch(void);

#endif
