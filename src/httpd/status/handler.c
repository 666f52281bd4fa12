#include "httpd/status/handler.h"

#include <http_request.h>

#include "format/auto.h"
#include "format/compact.h"
#include "format/health.h"
#include "html/links.h"
#include "html/page.h"
#include "format/json.h"
#include "format/prometheus.h"
#include "httpd/child.h"
#include "httpd/settings.h"
#include "httpd/status/gather.h"
#include "httpd/request.h"
#include "httpd/status/actions.h"
#include "httpd/state.h"
#include "httpd/status/answer.h"
#include "httpd/status/guard.h"
#include "httpd/status/profile.h"
#include "model/human.h"

enum { BARE_REFRESH_SECONDS = 10 }; /* as mod_status */

typedef struct {
    const char *parameter; /* NULL for the default */
    const char *content_type;
    void (*write)(const mt_output *out, const mt_page *page);
    bool wants_counters; /* totals that never fall, whatever the window */
} format;

static mt_snapshot viewed(const mt_page *page, apr_pool_t *pool)
{
    mt_snapshot snapshot = *page->snapshot;
    snapshot.routes = mt_view_apply(&page->address.view, pool, snapshot.routes);
    return snapshot;
}

static void write_auto(const mt_output *out, const mt_page *page)
{
    mt_snapshot snapshot = viewed(page, out->pool);
    mt_auto_write(out, &snapshot);
}

static void write_json(const mt_output *out, const mt_page *page)
{
    mt_snapshot snapshot = viewed(page, out->pool);
    mt_json_write(out, &snapshot);
}

static void write_compact(const mt_output *out, const mt_page *page)
{
    mt_snapshot snapshot = viewed(page, out->pool);
    mt_compact_write(out, &snapshot);
}

static void write_prometheus(const mt_output *out, const mt_page *page)
{
    mt_prometheus_write(out, page->snapshot, page->address.view.limit);
}

static void write_health(const mt_output *out, const mt_page *page)
{
    mt_health_write(out, page->snapshot);
}

static const format formats[] = {{"compact", MT_PLAIN_TEXT, write_compact, false},
                                 {"auto", MT_PLAIN_TEXT, write_auto, false},
                                 {"json", "application/json", write_json, false},
                                 {"prometheus", MT_PROMETHEUS_TYPE, write_prometheus, true},
                                 {"health", "application/json", write_health, false},
                                 {NULL, MT_HTML_TEXT, mt_html_page, false}};

/* Returns NULL, or what is wrong. */
static const char *read_address(mt_address *address, const apr_table_t *query, apr_pool_t *pool)
{
    MT_EACH (const apr_table_entry_t, parameter, apr_table_elts(query)) {
        const char *error = mt_view_set(&address->view, pool, parameter->key, parameter->val);
        if (error) {
            return error;
        }
    }
    address->route_id = apr_table_get(query, "route");
    address->in_full = apr_table_get(query, "full");
    const char *refresh = apr_table_get(query, "refresh");
    address->refresh_seconds = refresh ? BARE_REFRESH_SECONDS : 0;
    if (refresh && *refresh &&
        (!mt_parse_count(refresh, &address->refresh_seconds) || !address->refresh_seconds)) {
        return "refresh takes a whole number of seconds from 1, or nothing for 10";
    }
    return NULL;
}

/* A browser that has no script also reloads when a profile ends. It is given the address, since it
 * would only scroll to one that has a fragment. */
static void set_refresh(request_rec *r, const mt_page *page, bool is_browser)
{
    int64_t seconds = page->address.refresh_seconds;
    seconds = !seconds && is_browser ? page->demand.seconds_left : seconds;
    if (seconds) {
        apr_table_setn(r->headers_out, "Refresh",
                       apr_pstrcat(r->pool, apr_off_t_toa(r->pool, seconds),
                                   is_browser ? "; url=" : NULL,
                                   mt_html_link(r->pool, page->address), NULL));
    }
}

/* Adds what only the page shows. False if the address names a route that is not there. */
static bool complete_page(mt_page *page, request_rec *r, apr_pool_t *pool)
{
    page->route = mt_route_find(page->snapshot->routes, page->address.route_id);
    MT_EACH (const mt_run, run, page->snapshot->previous_runs) {
        if (!page->route) {
            page->route = mt_route_find(run->routes, page->address.route_id);
            page->is_route_past = page->route != NULL;
        }
    }
    page->lists_all_deaths = mt_length(page->snapshot->deaths) < MT_DEATHS;
    page->is_admin = mt_is_on(r, MT_ADMIN);
    page->was_reset = MT_LOAD(mt_shared->header->resets) > 0;
    if (page->address.route_id && !page->route) {
        return false;
    }
    mt_status_add_profile(page, r, pool);
    return true;
}

static int render(request_rec *r, const mt_output *out)
{
    apr_pool_t *pool = out->pool;
    const apr_table_t *query = mt_status_query(r);
    mt_snapshot snapshot;
    mt_page page = {.snapshot = &snapshot};
    if (apr_table_get(query, "pprof")) {
        return mt_status_send_pprof(r, query, out);
    }
    const char *error = read_address(&page.address, query, pool);
    if (error) {
        return mt_status_say(r, HTTP_BAD_REQUEST, error);
    }
    const format *chosen = formats;
    while (chosen->parameter && !apr_table_get(query, chosen->parameter)) {
        chosen++;
    }
    mt_gather(&snapshot,
              chosen->wants_counters       ? MT_SINCE_START
              : page.address.view.all_time ? MT_SINCE_RESET
                                           : MT_OVER_WINDOW,
              pool);
    page.address.view.requests = snapshot.worst;
    mt_state_recall_hours(&snapshot, page.address.route_id, pool);
    if (!chosen->parameter && !complete_page(&page, r, pool)) {
        return mt_status_say(r, HTTP_NOT_FOUND,
                             "No route has that id now. A route leaves the page when it keeps "
                             "nothing and has had no recent request, as after a reset.");
    }
    set_refresh(r, &page, !chosen->parameter && mt_status_wants_html(r));
    ap_set_content_type(r, chosen->content_type);
    chosen->write(out, &page);
    return OK;
}

int mt_status_handler(request_rec *r)
{
    if (strcmp(r->handler, MT_STATUS_HANDLER) != 0) {
        return DECLINED;
    }
    if (!mt_is_status_page(r)) {
        ap_log_rerror(
            APLOG_MARK, APLOG_ERR, 0, r,
            "only SetHandler in the server's own configuration can serve " MT_STATUS_HANDLER);
        return HTTP_FORBIDDEN;
    }
    if (mt_request_of(r) && !r->main) {
        mt_request_ignore(mt_request_of(r));
    }
    apr_table_setn(r->headers_out, "Cache-Control", "no-store");
    apr_table_setn(r->headers_out, "X-Content-Type-Options", "nosniff");
    apr_table_setn(r->headers_out, "Content-Security-Policy", mt_html_policy(r->pool));
    if (!mt_self.slot) {
        return mt_status_say(r, HTTP_SERVICE_UNAVAILABLE,
                             "mod_memtrack is not recording. The error log says why.");
    }
    if (r->method_number == M_POST) {
        return mt_status_act(r);
    }
    if (r->method_number != M_GET) {
        ap_allow_standard_methods(r, REPLACE_ALLOW, M_GET, -1);
        return HTTP_METHOD_NOT_ALLOWED;
    }
    mt_output out;
    if (!mt_status_open_output(&out, r)) {
        return HTTP_INTERNAL_SERVER_ERROR;
    }
    int result = render(r, &out);
    apr_pool_destroy(out.pool);
    return result;
}
