/* Sends a request's figures so far in the Server-Timing header. */
#include "httpd/features/filters.h"

#include "httpd/settings.h"
#include "httpd/record.h"

#include <http_request.h>

static ap_filter_rec_t *filter;

static const char *metrics(mt_request *request, apr_pool_t *pool)
{
    int64_t values[MT_MEASURE_COUNT];
    mt_request_figures(request, values);
    char text[MT_MEASURE_COUNT * 64];
    int length = apr_snprintf(text, sizeof text, "memtrack;dur=%.3f",
                              (double)(apr_time_now() - request->progress.start) / 1000);
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (values[measure] != MT_ABSENT) {
            length += apr_snprintf(text + length, sizeof text - (size_t)length,
                                   ", memtrack_%s;desc=%" APR_INT64_T_FMT,
                                   mt_measures[measure].name, values[measure]);
        }
    }
    return apr_pstrdup(pool, text);
}

static apr_status_t add_header(ap_filter_t *f, apr_bucket_brigade *bb)
{
    mt_request *request = mt_own_request(f->r);
    if (request && request->progress.start) {
        apr_table_mergen(f->r->headers_out, "Server-Timing", metrics(request, f->r->pool));
    }
    ap_remove_output_filter(f);
    return ap_pass_brigade(f->next, bb);
}

static void insert_filter(request_rec *r)
{
    if (!r->main && mt_is_on(r, MT_HEADERS)) {
        ap_add_output_filter_handle(filter, NULL, r, r->connection);
    }
}

void mt_server_timing_register(void)
{
    /* After mod_cache, so that a hit carries its own figures. */
    filter = ap_register_output_filter("MEMTRACK_TIMING", add_header, NULL, AP_FTYPE_PROTOCOL - 1);
    ap_hook_insert_filter(insert_filter, NULL, NULL, MT_AFTER_ALL);
    ap_hook_insert_error_filter(insert_filter, NULL, NULL, MT_AFTER_ALL);
}
