#include "httpd/status/answer.h"

int mt_status_say(request_rec *r, int status, const char *message)
{
    r->status = status;
    ap_set_content_type(r, MT_PLAIN_TEXT);
    ap_rvputs(r, message, "\n", NULL);
    return OK;
}

apr_table_t *mt_parse_parameters(apr_pool_t *pool, const char *encoded)
{
    apr_table_t *parameters = apr_table_make(pool, 4);
    while (encoded && *encoded) {
        const char *value = ap_getword(pool, &encoded, '&'),
                   *name = ap_getword_nulls(pool, &value, '=');
        char *decoded = apr_pstrdup(pool, value);
        apr_table_setn(parameters, name, ap_unescape_urlencoded(decoded) == OK ? decoded : value);
    }
    return parameters;
}

static void write_to_client(void *r, const char *bytes, size_t length)
{
    ap_rwrite(bytes, (int)length, r);
}

bool mt_status_open_output(mt_output *out, request_rec *r)
{
    *out = (mt_output){write_to_client, r, NULL};
    return !apr_pool_create_unmanaged_ex(&out->pool, apr_pool_abort_get(r->pool), NULL);
}
