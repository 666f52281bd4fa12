#include "httpd/naming.h"

#include <apr_hash.h>

#include "httpd/child.h"
#include "httpd/server.h"
#include "httpd/settings.h"
#include "httpd/status/guard.h"
#include "model/known_routes.h"
#include "model/parameters.h"

static bool has_cache, has_passenger;
static const ap_filter_rec_t *includes; /* NULL without mod_include */

/* The names that more than one virtual host has. */
static apr_hash_t *shared_names(const server_rec *all, apr_pool_t *pool)
{
    apr_hash_t *seen = apr_hash_make(pool), *shared = apr_hash_make(pool);
    for (const server_rec *s = all->next; s; s = s->next) {
        bool is_again = apr_hash_get(seen, s->server_hostname, APR_HASH_KEY_STRING);
        apr_hash_set(is_again ? shared : seen, s->server_hostname, APR_HASH_KEY_STRING, s);
    }
    return shared;
}

void mt_name_virtual_hosts(server_rec *all, apr_pool_t *pconf)
{
    has_cache = ap_find_linked_module("mod_cache.c") != NULL;
    has_passenger = ap_find_linked_module("mod_passenger.c") != NULL;
    includes = ap_get_output_filter_handle("INCLUDES");
    apr_pool_t *scratch;
    apr_pool_create(&scratch, pconf);
    apr_hash_t *shared = shared_names(all, scratch);
    for (server_rec *s = all; s; s = s->next) {
        const char *name = s->server_hostname;
        if (s->is_virtual && s->addrs && s->addrs->host_port &&
            apr_hash_get(shared, name, APR_HASH_KEY_STRING)) {
            name = apr_psprintf(pconf, "%s:%d", name, s->addrs->host_port);
        }
        char *stored = apr_pcalloc(pconf, MT_VHOST_SIZE);
        mt_store_text(stored, MT_VHOST_SIZE, name);
        ap_set_module_config(s->module_config, &memtrack_module, stored);
    }
    apr_pool_destroy(scratch);
}

MT_HOT void mt_name_begin(mt_request *request, const request_rec *r)
{
    mt_record *record = &request->record;
    request->progress.path = r->uri ? r->uri : "";
    request->progress.query = r->args;
    /* Before the request line has been understood, the number is GET's. */
    bool is_known = r->method && r->uri && r->method_number != M_INVALID;
    if (MT_LIKELY(is_known && r->method_number == M_GET && !r->header_only)) {
        memcpy(record->key.method, "GET", sizeof "GET");
    }
    else {
        mt_store_text(record->key.method, MT_METHOD_SIZE, is_known ? r->method : "OTHER");
    }
    mt_store_url(record->url, r->uri ? r->uri : "-", false, r->args, NULL);
}

MT_HOT int mt_name_path(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    if (request) {
        request->progress.has_usable_path = true;
    }
    return DECLINED;
}

/* A redirect to an ErrorDocument starts with the error's status. */
static mt_progress *progress_if_answering(const request_rec *r)
{
    mt_request *request = mt_request_of(r);
    return request && !r->main && (!r->prev || r->status == HTTP_OK) ? &request->progress : NULL;
}

MT_HOT bool mt_name_handler(request_rec *r)
{
    mt_progress *progress = progress_if_answering(r);
    if (progress) {
        progress->handler = r->handler;
        progress->answering = r;
        progress->is_static = false;
    }
    return progress;
}

/* A page with server-side includes is a program, though the core's handler reads it. */
static bool has_includes(const request_rec *r)
{
    const ap_filter_t *filter = includes ? r->output_filters : NULL;
    while (filter && filter->frec != includes) {
        filter = filter->next;
    }
    return filter != NULL;
}

MT_HOT int mt_name_static(request_rec *r)
{
    mt_progress *progress = progress_if_answering(r);
    if (progress) {
        progress->handler = MT_HANDLER_STATIC;
        /* A path that was only sent to some file, as by FallbackResource, is a route of its own. */
        const char *asked = strrchr(progress->path, '/');
        const char *served = r->filename ? strrchr(r->filename, '/') : NULL;
        progress->is_static = asked && served && !strcmp(asked, served) && !has_includes(r);
    }
    return DECLINED;
}

static bool is_wake_up(const request_rec *r)
{
    const char *agent = r->method_number == M_OPTIONS && r->uri && !strcmp(r->uri, "*")
                            ? apr_table_get(r->headers_in, "User-Agent")
                            : NULL;
    return agent && strstr(agent, "(internal dummy connection)");
}

bool mt_is_for_passenger(const request_rec *r)
{
    void *note = NULL;
    return has_passenger && !apr_pool_userdata_get(&note, "Phusion Passenger", r->pool) && note;
}

MT_WARM static MT_APART bool is_external(const request_rec *r, const char *handler)
{
    static const char *const handlers[] = {"cgi-script",      "application/x-httpd-cgi",
                                           "fcgid-script",    "fastcgi-script",
                                           "jakarta-servlet", "uwsgi-handler"};
    if (r->proxyreq || !strncmp(handler, "proxy:", strlen("proxy:")) || mt_is_for_passenger(r)) {
        return true;
    }
    if (!strcmp(handler, "wsgi-script")) {
        const char *daemons = apr_table_get(r->subprocess_env, "mod_wsgi.process_group");
        return (daemons && *daemons) || mt_self.probes.has_unknown_interpreter;
    }
    for (size_t i = 0; i < MT_COUNT_OF(handlers); i++) {
        if (*handler == *handlers[i] && !strcmp(handler, handlers[i])) {
            return true;
        }
    }
    return false;
}

/* Across internal redirects, the last that is set wins. */
static const char *configured_route(request_rec *last)
{
    for (request_rec *r = last; r; r = r->prev) {
        const ap_expr_info_t *expression = mt_scope_of(r)->route;
        if (expression) {
            const char *error = NULL, *route = ap_expr_str_exec(r, expression, &error);
            return !error && route && *route ? route : NULL;
        }
    }
    return NULL;
}

/* Only where PHP has taken the request as its own, and only so many for each path. */
MT_WARM static MT_APART void name_known_route(mt_request *request, const request_rec *last)
{
    mt_route_key *key = &request->record.key;
    const char *handler = request->progress.handler;
    const mt_destination *destination = request->progress.destination;
    bool is_php = (handler && (strstr(handler, "php") || strstr(handler, "fcgi"))) ||
                  (destination && MT_LOAD(destination->way) == MT_BY_FASTCGI);
    if (!is_php || mt_is_client_error(request->record.status)) {
        return;
    }
    const char *query = request->progress.query;
    const mt_front_controller *controller =
        mt_front_controller_of(last->filename ? last->filename : key->route);
    mt_known_name known;
    if (!mt_known_route(&known, controller, key->route, query)) {
        return;
    }
    if (!request->record.status) {
        request->progress.known = apr_pmemdup(last->pool, &known, sizeof known);
        return;
    }
    mt_names_take_known(&mt_shared->table.names, key, known.name, known.folder_length);
    if (known.parameter) { /* the application has taken it */
        const apr_array_header_t shown = {.nelts = 1, .elts = (char *)&known.parameter};
        mt_store_url(request->record.url, request->progress.path, request->progress.has_usable_path,
                     query, &shown);
    }
}

static void name_route(mt_request *request, request_rec *last, const apr_array_header_t *names,
                       bool is_cached)
{
    mt_progress *progress = &request->progress;
    char *route = request->record.key.route;
    const char *name = configured_route(last);
    bool is_suffix = !name && progress->own_route && *progress->own_route == '?';
    name = name || is_suffix ? name : progress->own_route;
    progress->is_name_fixed = name != NULL;
    progress->may_fold = false;
    if (!name && request->record.status == HTTP_NOT_FOUND) {
        name = MT_ROUTE_NOT_FOUND;
    }
    else if (!name && !progress->has_usable_path && request->record.status >= HTTP_BAD_REQUEST) {
        name = MT_ROUTE_BAD_REQUEST;
    }
    if (name) {
        mt_store_name(route, MT_ROUTE_SIZE, name, MT_ANYWHERE);
        return;
    }
    const char *path = progress->path;
    if (is_cached && !progress->has_usable_path) {
        char *decoded = apr_pstrdup(last->pool, path); /* the cache answers before httpd decodes */
        path = ap_unescape_url(decoded) == OK ? decoded : path;
    }
    mt_route_from_path(route, path, progress->is_static, progress->query, names);
    if (MT_UNLIKELY(is_suffix)) {
        mt_route_rename(route, progress->own_route);
    }
    else if (!progress->is_static && !names) {
        name_known_route(request, last);
    }
    progress->may_fold = true;
}

/* `r` is the first of its redirects and `last` the last. The record has its status. */
MT_HOT static bool name_key(mt_request *request, request_rec *r, request_rec *last)
{
    mt_progress *progress = &request->progress;
    mt_record *record = &request->record;
    const request_rec *answering = progress->answering ? progress->answering : r;
    const mt_scope *scope = mt_scope_of(answering), *first_scope = mt_scope_of(r);
    if (scope->switches[MT_TRACK] == MT_OFF || first_scope->switches[MT_TRACK] == MT_OFF ||
        is_wake_up(r) || (!progress->handler && mt_is_status_page(r))) {
        return false;
    }
    bool is_cached = has_cache && apr_table_get(answering->subprocess_env, "cache-hit");
    const char *handler = is_cached           ? MT_HANDLER_CACHE
                          : progress->handler ? progress->handler
                                              : MT_HANDLER_NONE;
    const apr_array_header_t *names =
        scope->route_query ? scope->route_query : first_scope->route_query;

    memcpy(record->key.vhost, ap_get_module_config(r->server->module_config, &memtrack_module),
           MT_VHOST_SIZE);
    if (progress->is_static && !is_cached) {
        memcpy(record->key.handler, MT_HANDLER_STATIC, sizeof MT_HANDLER_STATIC);
    }
    else {
        mt_store_text(record->key.handler, MT_HANDLER_SIZE, handler);
    }
    record->external = !is_cached && progress->answering && !progress->is_static &&
                       is_external(answering, handler);
    name_route(request, last, names, is_cached);
    if (names && progress->query) {
        mt_store_url(record->url, progress->path, progress->has_usable_path, progress->query,
                     names);
    }
    if (MT_UNLIKELY(progress->own_route)) {
        mt_url_hide_parameters(record->url, progress->own_route);
    }
    progress->greedy_bytes = mt_greedy_bytes(scope->greedy_bytes ? scope : first_scope);
    return true;
}

MT_WARM bool mt_name_early(mt_request *request, request_rec *r)
{
    request_rec *first = r;
    while (first->prev) {
        first = first->prev;
    }
    request->record.status = 0;
    request->progress.known = NULL;
    return name_key(request, first, r);
}

MT_HOT void mt_name_finish(mt_request *request, request_rec *r)
{
    request_rec *last = r;
    while (last->next) {
        last = last->next;
    }
    request->record.status = last->status;
    request->progress.is_named = name_key(request, r, last);
}
