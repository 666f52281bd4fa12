#include "httpd/features/api.h"

#include <mod_log_config.h>

#include "httpd/server.h"
#include "httpd/record.h"
#include "httpd/features/tracing.h"
#include "mod_memtrack.h"

void mt_api_route(mt_request *request, const char *name)
{
    if (request && name && *name) {
        request->progress.own_route = apr_pstrndup(request->pooled.pool, name, MT_ROUTE_SIZE);
    }
}

bool mt_api_gauge(mt_request *request, const char *name, double value)
{
    if (!name || !mt_shared || !mt_enter()) {
        return false;
    }
    mt_header *header = mt_shared->header;
    bool is_set =
        request ? mt_gauge_set(&header->route_gauge_names, &request->gauges, name, value)
                : mt_gauge_set(&header->server_gauge_names, &header->server_gauges, name, value);
    mt_leave();
    return is_set;
}

static mt_request *request_for(const request_rec *r)
{
    return r ? mt_own_request(r) : NULL;
}

static memtrack_span open_span(request_rec *r, const char *name)
{
    return name ? mt_tracing_open_span(request_for(r), r, name) : 0;
}

static void close_span(request_rec *r, memtrack_span span)
{
    mt_tracing_close_span(request_for(r), span);
}

static int read_figure(request_rec *r, const char *name, apr_int64_t *value)
{
    mt_request *request = request_for(r);
    int64_t figure = request && name ? mt_request_figure(request, name) : MT_ABSENT;
    if (figure != MT_ABSENT) {
        *value = figure;
    }
    return figure != MT_ABSENT;
}

static void name_route(request_rec *r, const char *name)
{
    mt_api_route(r && !r->main ? request_for(r) : NULL, name); /* an include is not the page */
}

static int publish_gauge(request_rec *r, const char *name, double value)
{
    mt_request *request = request_for(r);
    return (request || !r) && mt_api_gauge(request, name, value);
}

/* mod_log_config writes NULL as "-". */
static const char *log_figure(request_rec *r, char *name)
{
    mt_request *request = mt_own_request(r);
    if (!request || !request->progress.is_named) {
        return NULL;
    }
    if (!strcmp(name, "route")) {
        return ap_escape_logitem(r->pool, request->record.key.route);
    }
    int64_t figure = mt_request_figure(request, name);
    return figure == MT_ABSENT ? NULL : apr_psprintf(r->pool, "%" APR_INT64_T_FMT, figure);
}

static int add_log_format(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp)
{
    APR_OPTIONAL_FN_TYPE(ap_register_log_handler) *add =
        APR_RETRIEVE_OPTIONAL_FN(ap_register_log_handler);
    if (add) {
        add(pconf, "^mt", log_figure, 0);
    }
    return OK;
}

/* The public header's own functions have the names, so APR's macro for this does not serve. */
#define REGISTER(name, function)                                 \
    do {                                                         \
        APR_OPTIONAL_FN_TYPE(name) *checked = function;          \
        apr_dynamic_fn_register(#name, (apr_opt_fn_t *)checked); \
    } while (0)

void mt_api_register(void)
{
    REGISTER(memtrack_span_open, open_span);
    REGISTER(memtrack_span_close, close_span);
    REGISTER(memtrack_figure, read_figure);
    REGISTER(memtrack_route, name_route);
    REGISTER(memtrack_gauge, publish_gauge);
    ap_hook_pre_config(add_log_format, NULL, NULL, APR_HOOK_MIDDLE);
}
