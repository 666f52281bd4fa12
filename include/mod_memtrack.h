/* mod_memtrack for other modules: spans, a request's figures, its route's name, and gauges.
 *
 * Include this file and call the functions. There is nothing to link or set up: each one looks for
 * the optional function of its name, and does nothing where mod_memtrack is not loaded.
 *
 * Call them on the thread that is running `r`, which may be a subrequest or a redirect. From any
 * other thread they do nothing. Texts are copied. */
#ifndef MOD_MEMTRACK_H
#define MOD_MEMTRACK_H

#include <apr_optional.h>
#include <httpd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Names one opening of a span. It is never used again, and 0 is no span. */
typedef apr_uintptr_t memtrack_span;

APR_DECLARE_OPTIONAL_FN(memtrack_span, memtrack_span_open, (request_rec *, const char *));
APR_DECLARE_OPTIONAL_FN(void, memtrack_span_close, (request_rec *, memtrack_span));
APR_DECLARE_OPTIONAL_FN(int, memtrack_figure, (request_rec *, const char *, apr_int64_t *));
APR_DECLARE_OPTIONAL_FN(void, memtrack_route, (request_rec *, const char *));
APR_DECLARE_OPTIONAL_FN(int, memtrack_gauge, (request_rec *, const char *, double));

/* Adds a node to the request's trace. Returns 0 unless the request is being traced. A span that is
 * left open ends with the phase, subrequest or span that it lies in. */
static APR_INLINE memtrack_span memtrack_span_open(request_rec *r, const char *name)
{
    APR_OPTIONAL_FN_TYPE(memtrack_span_open) *call = APR_RETRIEVE_OPTIONAL_FN(memtrack_span_open);
    return call ? call(r, name) : 0;
}

/* Does nothing if the span is 0 or has ended. */
static APR_INLINE void memtrack_span_close(request_rec *r, memtrack_span span)
{
    APR_OPTIONAL_FN_TYPE(memtrack_span_close) *call = APR_RETRIEVE_OPTIONAL_FN(memtrack_span_close);
    if (call) {
        call(r, span);
    }
}

/* One of the whole request's measures so far, such as "peak_bytes" or "heap_calls". Returns 0 and
 * leaves *value alone if there is no such measure or it has not been measured. */
static APR_INLINE int memtrack_figure(request_rec *r, const char *name, apr_int64_t *value)
{
    APR_OPTIONAL_FN_TYPE(memtrack_figure) *call = APR_RETRIEVE_OPTIONAL_FN(memtrack_figure);
    return call ? call(r, name, value) : 0;
}

/* Names the request's route, unless MemTrackRoute does. The last call before logging wins. */
static APR_INLINE void memtrack_route(request_rec *r, const char *name)
{
    APR_OPTIONAL_FN_TYPE(memtrack_route) *call = APR_RETRIEVE_OPTIONAL_FN(memtrack_route);
    if (call) {
        call(r, name);
    }
}

/* Publishes the latest value of a gauge of the request's route. With a NULL `r` the gauge is the
 * server's, and any thread of a child may call. A name is 1 to 31 letters, digits and "_-.".
 * Returns 0 if the gauge was refused. */
static APR_INLINE int memtrack_gauge(request_rec *r, const char *name, double value)
{
    APR_OPTIONAL_FN_TYPE(memtrack_gauge) *call = APR_RETRIEVE_OPTIONAL_FN(memtrack_gauge);
    return call ? call(r, name, value) : 0;
}

#ifdef __cplusplus
}
#endif

#endif
