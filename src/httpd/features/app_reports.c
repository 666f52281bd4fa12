/* Takes the Memtrack-Report header and an agent's spans out of a response, and gives their contents
 * to the request. */
#include "httpd/features/filters.h"

#include "format/app_report.h"
#include "httpd/features/api.h"
#include "httpd/settings.h"
#include "httpd/server.h"
#include "httpd/features/tracing.h"

#include <http_request.h>

static const char HEADER[] = "Memtrack-Report";
static ap_filter_rec_t *before_cache, *after_cache;

static void take_figures(mt_request *request, const mt_app_report *report)
{
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (mt_is_reported(measure)) {
            request->record.values[measure] = report->values[measure];
        }
    }
    request->progress.has_report = true;
    if (report->route) {
        mt_api_route(request, report->route);
    }
    MT_EACH (const mt_gauge, gauge, report->gauges) {
        mt_api_gauge(request, gauge->name, gauge->value);
    }
}

static void take_spans(mt_tracer *tracer, const mt_app_report *report)
{
    MT_EACH (const mt_reported_span, span, report->spans) {
        char name[MT_SPAN_NAME_SIZE];
        mt_store_name(name, sizeof name, span->name, MT_ANYWHERE);
        mt_tracer_report(tracer, span->depth, name, span->count, &span->figures);
    }
}

/* Returns whether it had spans. */
static bool take(mt_request *request, const request_rec *r, const char *text)
{
    mt_app_report report;
    if (!mt_app_report_parse(text, &report, r->pool)) {
        MT_ADD(mt_shared->header->app_reports_refused, 1);
        return false;
    }
    /* What an included page says of itself is not true of the whole, nor does an ErrorDocument
     * overrule the application that failed. */
    if (!r->main && (r == request->progress.answering || !request->progress.has_report)) {
        take_figures(request, &report);
    }
    if (request->progress.is_tracing) {
        take_spans(request->tracer, &report);
    }
    return report.spans->nelts > 0;
}

/* Returns whether it had spans. */
static bool remove_report(request_rec *r)
{
    bool has_spans = false;
    mt_request *request = mt_own_request(r);
    const char *text = apr_table_getm(r->pool, r->headers_out, HEADER);
    const char *always = apr_table_getm(r->pool, r->err_headers_out, HEADER);
    if (text || always) {
        text =
            text && always ? apr_pstrcat(r->pool, always, ",", text, NULL) : (text ? text : always);
        /* What the cache has stored was measured for another request. */
        if (request && !apr_table_get(r->subprocess_env, "cache-hit")) {
            has_spans = take(request, r, text);
        }
        apr_table_unset(r->headers_out, HEADER);
        apr_table_unset(r->err_headers_out, HEADER);
    }
    return has_spans;
}

/* A script's headers follow it through an internal redirect, into any scope. */
static bool takes_reports(const request_rec *r)
{
    while (r && !mt_is_on(r, MT_APP_REPORTS)) {
        r = r->prev;
    }
    return r != NULL;
}

static bool is_traced(const request_rec *r)
{
    const mt_request *request = mt_own_request(r);
    return request && request->progress.is_tracing;
}

static void remove_agents_spans(request_rec *r, bool are_wanted)
{
    for (int i = 1; i <= MT_SPAN_HEADERS; i++) {
        char name[sizeof MT_SPANS_HEADER "00"];
        apr_snprintf(name, sizeof name, MT_SPANS_HEADER "%d", i);
        const char *text = apr_table_get(r->headers_out, name);
        text = text ? text : apr_table_get(r->err_headers_out, name);
        mt_app_report report;
        if (text && are_wanted && mt_app_report_parse(text, &report, r->pool)) {
            take_spans(mt_own_request(r)->tracer, &report);
        }
        apr_table_unset(r->headers_out, name);
        apr_table_unset(r->err_headers_out, name);
    }
}

/* A reporter's spans replace an agent's, since both would count the same templates. */
void mt_app_reports_take(request_rec *r)
{
    bool has_spans = takes_reports(r) && remove_report(r);
    if (is_traced(r)) {
        remove_agents_spans(r, !has_spans);
    }
}

static apr_status_t filter_headers(ap_filter_t *f, apr_bucket_brigade *bb)
{
    mt_app_reports_take(f->r);
    ap_remove_output_filter(f);
    return ap_pass_brigade(f->next, bb);
}

static void insert_filters(request_rec *r)
{
    if (takes_reports(r) || is_traced(r)) {
        if (r->prev) {
            /* An ErrorDocument does not inherit a backend's headers. */
            mt_app_reports_take(r->prev);
        }
        ap_add_output_filter_handle(before_cache, NULL, r, r->connection);
        if (!r->main) {
            ap_add_output_filter_handle(after_cache, NULL, r, r->connection);
        }
    }
}

/* httpd's own error page is about to discard the backend's headers. */
static void insert_error_filters(request_rec *r)
{
    mt_app_reports_take(r);
    insert_filters(r);
}

void mt_app_reports_register(void)
{
    /* The last of this type: after mod_headers has had its say, and before mod_cache stores it. */
    before_cache =
        ap_register_output_filter("MEMTRACK_REPORT", filter_headers, NULL, AP_FTYPE_CONTENT_SET);
    /* A hit skips that one, and may have been stored with its report. */
    after_cache = ap_register_output_filter("MEMTRACK_CACHED_REPORT", filter_headers, NULL,
                                            AP_FTYPE_PROTOCOL - 1);
    ap_hook_insert_filter(insert_filters, NULL, NULL, MT_AFTER_ALL);
    ap_hook_insert_error_filter(insert_error_filters, NULL, NULL, MT_AFTER_ALL);
}
