#include "httpd/features/tracing.h"

#include <stdlib.h>

#include <http_request.h>

#include "httpd/settings.h"

static ap_filter_rec_t *subrequest_end;

/* The key of an open node: the address of the request_rec for a subrequest or a redirect, that
 * address + 2 for a phase, and an odd number for a span. */
static uintptr_t key_of(const request_rec *r)
{
    return (uintptr_t)r;
}

static uintptr_t phase_key(const request_rec *r)
{
    return key_of(r) + 2;
}

static uintptr_t new_span_key(void)
{
    static _Atomic uintptr_t spans;
    return atomic_fetch_add(&spans, 2) + 1;
}

static bool wants_trace(const request_rec *r)
{
    const mt_switch *switches = mt_scope_of(r)->switches;
    return (switches[MT_TRACE] == MT_ON || switches[MT_PANEL] == MT_ON) &&
           switches[MT_TRACK] != MT_OFF;
}

mt_tracer *mt_tracing_mark(mt_request *request)
{
    if (!request || !request->progress.is_tracing) {
        return NULL;
    }
    mt_request_catch_up(request);
    mt_tracer_mark(request->tracer, &request->account.meter, apr_time_now());
    return request->tracer;
}

static void start(mt_request *request, const request_rec *r, const char *first_phase)
{
    if (!request->tracer && mt_enter()) {
        request->tracer = malloc(sizeof *request->tracer);
        mt_leave();
    }
    if (request->tracer) {
        request->progress.is_tracing = true;
        mt_tracer_start(request->tracer, &request->account.meter, request->progress.start);
        mt_tracer_open(request->tracer, phase_key(r), MT_SPAN_PHASE, first_phase, 1);
    }
}

/* Numbers the subrequests of a request as they are first met. */
static const char *ordinal_of(const request_rec *r)
{
    static const char OWN[] = "memtrack-subrequest", LAST[] = "memtrack-subrequests";
    if (!apr_table_get(r->notes, OWN)) {
        const char *last = apr_table_get(r->main->notes, LAST);
        const char *next = apr_off_t_toa(r->pool, (last ? apr_atoi64(last) : 0) + 1);
        apr_table_set(r->main->notes, LAST, next);
        apr_table_setn(r->notes, OWN, next);
    }
    return apr_table_get(r->notes, OWN);
}

/* A node is named like a route, so that similar siblings merge. The panel is for finding one
 * include among similar ones, so there each keeps its path, and a number replaces its query.
 * Neither form stores a query's values. */
static void open_by_path(mt_tracer *tracer, const request_rec *r, const request_rec *origin,
                         int count)
{
    char path[MT_ROUTE_SIZE], route[MT_ROUTE_SIZE], name[MT_SPAN_NAME_SIZE];
    const char *url = r->unparsed_uri && *r->unparsed_uri ? r->unparsed_uri : r->filename;
    url = url ? url : "-";
    const char *query = strchr(url, '?');
    apr_cpystrn(path, url, mt_min(sizeof path, query ? query - url + 1 : INT_MAX));
    ap_unescape_url_keep2f(path, 0);
    if (!r->prev && mt_is_on(origin, MT_PANEL)) {
        apr_snprintf(route, sizeof route, query ? "%s #%s" : "%s", path, ordinal_of(r));
    }
    else {
        mt_route_from_path(route, path, false, query ? query + 1 : NULL,
                           mt_scope_of(origin)->route_query);
    }
    mt_store_name(name, sizeof name, route, MT_ANYWHERE);
    mt_tracer_open(tracer, key_of(r), r->prev ? MT_SPAN_REDIRECT : MT_SPAN_SUBREQUEST, name, count);
}

/* Subrequests. No hook tells when one starts to run or has ended, so whichever hook meets one
 * opens it, and each sign of its end closes it. Their phases would only crowd the tree. */

static apr_status_t close_subrequest(void *r)
{
    mt_request *request = mt_own_request(r);
    if (request && request->progress.is_tracing && mt_tracer_is_open(request->tracer, key_of(r))) {
        mt_tracer_close(mt_tracing_mark(request), key_of(r));
    }
    return APR_SUCCESS;
}

static void meet_subrequest(mt_request *request, const request_rec *r)
{
    mt_progress *progress = &request->progress;
    if (!progress->is_tracing || r->prev || mt_tracer_is_open(request->tracer, key_of(r))) {
        return;
    }
    /* A new one was marked as it was created, so that its set-up is charged to it. */
    bool is_new = progress->new_subrequest == r;
    progress->new_subrequest = NULL;
    open_by_path(is_new ? request->tracer : mt_tracing_mark(request), r, r->main, is_new);
}

/* What `r` started and left is over, since `r` is running again. */
static void return_to(mt_tracer *tracer, const request_rec *r)
{
    mt_tracer_close_subrequests(tracer, r->main ? key_of(r) : 0);
}

static int create_request(request_rec *r)
{
    mt_request *request = r->main || r->prev ? mt_own_request(r) : NULL;
    mt_tracer *tracer = mt_tracing_mark(request);
    if (tracer && r->prev) {
        return_to(tracer, r->prev);
        open_by_path(tracer, r, r->prev, 1);
    }
    else if (tracer) {
        return_to(tracer, r->main);
        request->progress.new_subrequest = r;
        apr_pool_cleanup_register(r->pool, r, close_subrequest, apr_pool_cleanup_null);
    }
    return DECLINED;
}

/* A subrequest that has been looked up may be run much later, or never. */
static int end_lookup(request_rec *r)
{
    if (r->main && !r->prev) {
        close_subrequest(r);
    }
    return DECLINED;
}

static void run_subrequest(request_rec *r)
{
    mt_request *request = r->main ? mt_own_request(r) : NULL;
    if (request && request->progress.is_tracing) {
        meet_subrequest(request, r);
        ap_add_output_filter_handle(subrequest_end, NULL, r, r->connection);
    }
}

static apr_status_t end_subrequest(ap_filter_t *f, apr_bucket_brigade *bb)
{
    bool is_last = !APR_BRIGADE_EMPTY(bb) && APR_BUCKET_IS_EOS(APR_BRIGADE_LAST(bb));
    apr_status_t status = ap_pass_brigade(f->next, bb);
    request_rec *first = f->r;
    while (first->prev) {
        first = first->prev;
    }
    if (is_last) {
        close_subrequest(first);
    }
    return status;
}

/* Phases. Each lasts until the next begins. */

static int enter_phase(const request_rec *r, const char *name)
{
    mt_request *request = mt_own_request(r);
    if (request && r->main) {
        meet_subrequest(request, r);
    }
    else if (request) {
        if (!request->progress.is_tracing && wants_trace(r)) {
            start(request, r, "earlier phases");
        }
        mt_tracer *tracer = mt_tracing_mark(request);
        if (tracer) {
            mt_tracer_close(tracer, phase_key(r));
            mt_tracer_open(tracer, phase_key(r), MT_SPAN_PHASE, name, 1);
        }
    }
    return DECLINED;
}

static int enter_read(request_rec *r)
{
    mt_request *request = mt_own_request(r);
    if (request && !r->prev) {
        start(request, r, "read");
        return DECLINED;
    }
    return enter_phase(r, "read");
}

static int enter_quick_handler(request_rec *r, int is_lookup)
{
    return enter_phase(r, "quick handler");
}

static int enter_headers(request_rec *r)
{
    mt_request *request = mt_own_request(r);
    if (request && !r->prev && !wants_trace(r)) {
        request->progress.is_tracing = false;
    }
    return enter_phase(r, "headers");
}

#define PHASE(function, name)           \
    static int function(request_rec *r) \
    {                                   \
        return enter_phase(r, name);    \
    }
PHASE(enter_translate, "translate")
PHASE(enter_map, "map to storage")
PHASE(enter_access, "access")
PHASE(enter_authentication, "authentication")
PHASE(enter_authorization, "authorization")
PHASE(enter_type, "type")
PHASE(enter_fixups, "fixups")
PHASE(enter_handler, "handler")

static int enter_log(request_rec *r)
{
    mt_tracer *tracer = r->main ? NULL : mt_tracing_mark(mt_own_request(r));
    if (tracer) {
        mt_tracer_close(tracer, 0);
        mt_tracer_open(tracer, phase_key(r), MT_SPAN_PHASE, "log", 1);
    }
    return DECLINED;
}

static int finish(request_rec *r)
{
    mt_request *request = r->main ? NULL : mt_own_request(r);
    if (mt_tracing_mark(request)) {
        request->progress.is_tracing = false;
        for (; r; r = r->next) {
            request->progress.keeps_trace |= wants_trace(r);
        }
    }
    return DECLINED;
}

void mt_tracing_register(void)
{
    /* Any other kind of access hook makes httpd check every subrequest afresh. */
    const int as_before = AP_AUTH_INTERNAL_PER_CONF;
    /* After the buffer of ap_rputs, and before any filter that makes subrequests of its own. */
    subrequest_end = ap_register_output_filter("MEMTRACK_SUBREQUEST", end_subrequest, NULL,
                                               AP_FTYPE_RESOURCE - 9);
    ap_hook_create_request(create_request, NULL, NULL, MT_BEFORE_ALL + 1);
    ap_hook_post_read_request(enter_read, NULL, NULL, MT_BEFORE_ALL + 1);
    ap_hook_quick_handler(enter_quick_handler, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_translate_name(enter_translate, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_map_to_storage(enter_map, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_header_parser(enter_headers, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_check_access(enter_access, NULL, NULL, MT_BEFORE_ALL, as_before);
    ap_hook_check_authn(enter_authentication, NULL, NULL, MT_BEFORE_ALL, as_before);
    ap_hook_check_authz(enter_authorization, NULL, NULL, MT_BEFORE_ALL, as_before);
    ap_hook_type_checker(enter_type, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_fixups(enter_fixups, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_fixups(end_lookup, NULL, NULL, MT_AFTER_ALL);
    ap_hook_insert_filter(run_subrequest, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_handler(enter_handler, NULL, NULL, MT_BEFORE_ALL);
    ap_hook_log_transaction(enter_log, NULL, NULL, MT_BEFORE_ALL + 1);
    ap_hook_log_transaction(finish, NULL, NULL, MT_AFTER_ALL);
}

/* Spans. */

uintptr_t mt_tracing_open_span(mt_request *request, const request_rec *r, const char *name)
{
    mt_tracer *tracer = mt_tracing_mark(request);
    if (!tracer) {
        return 0;
    }
    if (r) {
        return_to(tracer, r);
    }
    char stored[MT_SPAN_NAME_SIZE];
    mt_store_name(stored, sizeof stored, name, MT_ANYWHERE);
    uintptr_t key = new_span_key();
    mt_tracer_open(tracer, key, MT_SPAN_SPAN, stored, 1);
    return key;
}

void mt_tracing_close_span(mt_request *request, uintptr_t span)
{
    mt_tracer *tracer = span & 1 ? mt_tracing_mark(request) : NULL;
    if (tracer) {
        mt_tracer_close(tracer, span);
    }
}
