/* Appends a request's trace to its HTML response. The end of the body is the one place that needs
 * no parsing and holds nothing back, and by then the trace is complete. */
#include "httpd/features/filters.h"

#include "html/panel.h"
#include "httpd/settings.h"
#include "httpd/record.h"
#include "model/trace_nodes.h"
#include "httpd/features/panel_policy.h"
#include "httpd/features/tracing.h"

#include <apr_lib.h>
#include <http_request.h>

static ap_filter_rec_t *filter, *policy_filter;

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

typedef enum { NO_BODY_YET, TEXT, UNSUITABLE } body_kind;

/* mod_headers runs later, so a file that it will mark as compressed can be told only by its bytes:
 * HTML has no control characters. A bucket that cannot be read is left to the next filter. */
static body_kind sniff(apr_bucket_brigade *bb)
{
    enum { SNIFFED_BYTES = 512 };
    for (apr_bucket *b = APR_BRIGADE_FIRST(bb);
         b != APR_BRIGADE_SENTINEL(bb) && !APR_BUCKET_IS_FLUSH(b); b = APR_BUCKET_NEXT(b)) {
        const char *bytes;
        apr_size_t length;
        if (apr_bucket_read(b, &bytes, &length, APR_NONBLOCK_READ)) {
            break;
        }
        for (apr_size_t i = 0; i < length && i < SNIFFED_BYTES; i++) {
            if ((unsigned char)bytes[i] < ' ' && !apr_isspace(bytes[i]) && bytes[i] != '\033') {
                return UNSUITABLE;
            }
        }
        if (length) {
            return TEXT;
        }
    }
    return NO_BODY_YET;
}

/* The body is now longer, and different each time. */
static void correct_headers(request_rec *r)
{
    static const char *const outdated[] = {"Content-Length", "Content-MD5",   "ETag",
                                           "Last-Modified",  "Accept-Ranges", "Cache-Control"};
    for (size_t i = 0; i < MT_COUNT_OF(outdated); i++) {
        apr_table_unset(r->headers_out, outdated[i]);
        apr_table_unset(r->err_headers_out, outdated[i]);
    }
    apr_table_setn(r->headers_out, "Cache-Control", "no-store");
    r->no_cache = true; /* for mod_cache, if mod_headers replaces that */
}

static void write_to_brigade(void *bb, const char *bytes, size_t length)
{
    apr_brigade_write(bb, NULL, NULL, bytes, length);
}

static void add_panel(request_rec *r, apr_bucket_brigade *bb)
{
    mt_app_reports_take(r); /* a response that comes in one piece has not reached their filter */
    mt_request *request = mt_own_request(r);
    const mt_tracer *tracer = mt_tracing_mark(request);
    if (!tracer) {
        return;
    }
    int64_t values[MT_MEASURE_COUNT];
    mt_request_figures(request, values);
    mt_thread.account = NULL; /* drawing the panel is not charged to the request */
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
    body_kind *body = f->ctx;
    if (!body) {
        f->ctx = body = apr_palloc(f->r->pool, sizeof *body);
        *body = can_take_panel(f->r) ? sniff(bb) : UNSUITABLE;
        if (*body != UNSUITABLE) {
            correct_headers(f->r);
            ap_add_output_filter_handle(policy_filter, NULL, f->r, f->c);
        }
    }
    else if (*body == NO_BODY_YET) {
        *body = sniff(bb);
    }
    if (*body == UNSUITABLE) {
        ap_remove_output_filter(f);
        return ap_pass_brigade(f->next, bb);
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

static apr_status_t amend_policies(ap_filter_t *f, apr_bucket_brigade *bb)
{
    mt_panel_amend_policies(f->r);
    ap_remove_output_filter(f);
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
    /* After includes, and before compression. */
    filter =
        ap_register_output_filter("MEMTRACK_PANEL", append_panel, NULL, AP_FTYPE_CONTENT_SET - 1);
    /* After mod_headers. */
    policy_filter = ap_register_output_filter("MEMTRACK_PANEL_POLICY", amend_policies, NULL,
                                              AP_FTYPE_PROTOCOL - 1);
    ap_hook_post_config(warn, NULL, NULL, APR_HOOK_MIDDLE);
    ap_hook_insert_filter(insert_filter, NULL, NULL, MT_AFTER_ALL);
}
