#include "httpd/status/answer.h"

#include <util_script.h>

#include "html/page.h"

static void write_to_client(void *r, const char *bytes, size_t length)
{
    ap_rwrite(bytes, (int)length, r);
}

bool mt_status_open_output(mt_output *out, request_rec *r)
{
    *out = (mt_output){write_to_client, r, NULL};
    return !apr_pool_create_unmanaged_ex(&out->pool, apr_pool_abort_get(r->pool), NULL);
}

bool mt_status_wants_html(const request_rec *r)
{
    const char *accepted = apr_table_get(r->headers_in, "Accept");
    return accepted && ap_strcasestr(accepted, "text/html");
}

int mt_status_say(request_rec *r, int status, const char *message)
{
    r->status = status;
    if (ap_is_HTTP_ERROR(status) && mt_status_wants_html(r)) {
        /* A form is sent to the address of the page that it was on. */
        const char *back = r->method_number == M_POST ? r->args : NULL;
        ap_set_content_type(r, MT_HTML_TEXT);
        mt_html_problem(&(mt_output){write_to_client, r, r->pool}, message,
                        apr_pstrcat(r->pool, "?", back, NULL));
        return OK;
    }
    ap_set_content_type(r, MT_PLAIN_TEXT);
    ap_rvputs(r, message, "\n", NULL);
    return OK;
}

apr_table_t *mt_status_query(const request_rec *r)
{
    /* ap_args_to_table leaves the plus that a form sends for a space, and gives a bare name the
     * value 1. */
    request_rec query = {.pool = r->pool, .args = apr_pstrcat(r->pool, "&", r->args, "&", NULL)};
    for (char *plus = query.args; (plus = strchr(plus, '+'));) {
        *plus = ' ';
    }
    apr_table_t *parameters;
    ap_args_to_table(&query, &parameters);
    MT_EACH (apr_table_entry_t, parameter, apr_table_elts(parameters)) {
        if (!strcmp(parameter->val, "1") &&
            strstr(query.args, apr_pstrcat(r->pool, "&", parameter->key, "&", NULL))) {
            parameter->val = "";
        }
    }
    return parameters;
}
