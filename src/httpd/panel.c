/* Appends a request's trace to its HTML response. The end of the body is the one place that needs
 * no parsing and holds nothing back, and by then the trace is complete. */
#include "memtrack/httpd/filters.h"

#include "memtrack/format/html_panel.h"
#include "memtrack/httpd/directives.h"
#include "memtrack/httpd/record.h"
#include "memtrack/httpd/tracing.h"

#include <http_request.h>

static ap_filter_rec_t *filter;

static bool has_header(const request_rec *r, const char *name)
{
    return apr_table_get(r->headers_out, name) || apr_table_get(r->err_headers_out, name);
}

static bool can_take_panel(const request_rec *r)
{
    const char *type = r->content_type;
    return type && !strcasecmp(ap_field_noparam(r->pool, type), "text/html") &&
           !ap_strcasestr(type, "utf-16") && !r->header_only &&
           !AP_STATUS_IS_HEADER_ONLY(r->status) && r->status != HTTP_PARTIAL_CONTENT &&
           !apr_table_get(r->headers_in, "Range") && !r->content_encoding &&
           !has_header(r, "Content-Encoding");
}

/* The body is now longer, and different each time. */
static void correct_headers(request_rec *r)
{
    static const char *const outdated[] = {"Content-Length", "Content-MD5", "ETag", "Last-Modified",
                                           "Accept-Ranges"};
    for (size_t i = 0; i < MT_COUNT_OF(outdated); i++) {
        apr_table_unset(r->headers_out, outdated[i]);
        apr_table_unset(r->err_headers_out, outdated[i]);
    }
    apr_table_setn(r->headers_out, "Cache-Control", "no-store");
}

static void write_to_brigade(void *bb, const char *bytes, size_t length)
{
    apr_brigade_write(bb, NULL, NULL, bytes, length);
}

static void add_panel(request_rec *r, apr_bucket_brigade *bb)
{
    mt_request *request = mt_own_request(r);
    const mt_tracer *tracer = mt_tracing_mark(request);
    if (!tracer) {
        return;
    }
    int64_t values[MT_MEASURE_COUNT];
    mt_request_figures(request, values);
    mt_thread.account = NULL; /* the request does not pay for its own picture */
    apr_pool_t *pool;
    apr_pool_create(&pool, r->pool);
    mt_html_panel(&(mt_output){write_to_brigade, bb, pool},
                  &(mt_trace){.micros = tracer->last.micros - request->progress.start,
                              .peak_bytes = values[MT_PEAK_BYTES],
                              .dropped_spans = tracer->dropped,
                              .spans = mt_trace_spans(tracer->nodes, tracer->count, values, pool)});
    apr_pool_destroy(pool);
    mt_thread.account = &request->account;
}

static apr_status_t append_panel(ap_filter_t *f, apr_bucket_brigade *bb)
{
    if (!f->ctx && !can_take_panel(f->r)) {
        ap_remove_output_filter(f);
        return ap_pass_brigade(f->next, bb);
    }
    if (!f->ctx) {
        f->ctx = f;
        correct_headers(f->r);
    }
    apr_bucket *last = APR_BRIGADE_LAST(bb);
    if (!APR_BRIGADE_EMPTY(bb) && APR_BUCKET_IS_EOS(last)) {
        APR_BUCKET_REMOVE(last);
        add_panel(f->r, bb);
        APR_BRIGADE_INSERT_TAIL(bb, last);
        ap_remove_output_filter(f);
    }
    return ap_pass_brigade(f->next, bb);
}

static void insert_filter(request_rec *r)
{
    if (!r->main && mt_is_on(r, MT_PANEL) && mt_scope_of(r)->switches[MT_TRACK] != MT_OFF) {
        ap_add_output_filter_handle(filter, NULL, r, r->connection);
    }
}

static int warn(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s)
{
    if (ap_state_query(AP_SQ_MAIN_STATE) != AP_SQ_MS_CREATE_PRE_CONFIG) {
        ap_log_error(APLOG_MARK, APLOG_WARNING, 0, s,
                     "MemTrackPanel is on. It is meant for development: it changes HTML "
                     "responses, and shows every visitor what they are built from");
    }
    return OK;
}

void mt_panel_register(void)
{
    mt_register_hooks_for(MT_TRACE);
    /* After includes, and before compression. */
    filter =
        ap_register_output_filter("MEMTRACK_PANEL", append_panel, NULL, AP_FTYPE_CONTENT_SET - 1);
    ap_hook_post_config(warn, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_insert_filter(insert_filter, NULL, NULL, MT_AFTER_ALL);
}
