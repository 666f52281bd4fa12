#include "httpd/status/reach.h"

#include <http_request.h>

#include "base/hints.h"
#include "httpd/status/guard.h"
#include "httpd/status/handler.h"

static const char TRANSLATING[] = "memtrack-translating";

static bool leads_to_page(request_rec *r)
{
    r->per_dir_config = r->server->lookup_defaults;
    return ap_location_walk(r) == OK && mt_is_status_page(r);
}

/* A rewrite rule with [PT] changes the path, and httpd then looks for that path's sections. */
static MT_APART int translate_page(request_rec *r)
{
    char *uri = r->uri, *args = r->args;
    ap_conf_vector_t *config = r->per_dir_config;
    apr_table_setn(r->notes, TRANSLATING, "");
    int result = ap_run_translate_name(r);
    apr_table_unset(r->notes, TRANSLATING);
    if (result == OK && strcmp(r->uri, uri) != 0 && !leads_to_page(r)) {
        r->uri = uri;
        r->args = args;
        r->per_dir_config = config;
        return ap_core_translate(r);
    }
    return result;
}

MT_HOT int mt_status_keep_path(request_rec *r)
{
    return MT_UNLIKELY(mt_is_status_page(r)) && !apr_table_get(r->notes, TRANSLATING)
               ? translate_page(r)
               : DECLINED;
}

/* The page's access rules have been applied by now, whichever handler is set. */
MT_HOT int mt_status_keep_handler(request_rec *r)
{
    if (MT_UNLIKELY(mt_is_status_page(r)) && r->proxyreq != PROXYREQ_PROXY &&
        (r->proxyreq || strcmp(r->handler, MT_STATUS_HANDLER) != 0)) {
        r->handler = MT_STATUS_HANDLER;
        r->proxyreq = PROXYREQ_NONE;
        r->args = r->parsed_uri.query;
    }
    return MT_UNLIKELY(*r->handler == *MT_STATUS_HANDLER) ? mt_status_handler(r) : DECLINED;
}
