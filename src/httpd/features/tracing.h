/* Opens and closes a trace's nodes as httpd goes through a request.
 *
 * A request's scope is known only after a few phases, so each one is traced until then. A scope
 * that is met later, through a redirect, starts the trace again. */
#ifndef MEMTRACK_HTTPD_FEATURES_TRACING_H
#define MEMTRACK_HTTPD_FEATURES_TRACING_H

#include "httpd/request.h"

/* Registers a hook in each phase. */
void mt_tracing_register(void);

/* These take NULL too, and do nothing unless the request is being traced. Only on its thread. */

/* Brings the trace up to the present, and returns it or NULL. */
mt_tracer *mt_tracing_mark(mt_request *request);

/* Returns what closes it, or 0. `r` is the part of the request that is running, if that is known.
 */
uintptr_t mt_tracing_open_span(mt_request *request, const request_rec *r, const char *name);
void mt_tracing_close_span(mt_request *request, uintptr_t span);

#endif
