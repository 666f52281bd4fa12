#include "httpd/status/actions.h"

#include "httpd/settings.h"
#include "httpd/server.h"
#include "httpd/status/answer.h"
#include "httpd/status/guard.h"
#include "httpd/status/profile.h"

enum { LONGEST_FORM = 1024 };

/* Each returns NULL, or what is wrong with the form. */
static const char *reset(request_rec *r, const apr_table_t *form)
{
    mt_segment_reset(mt_shared, apr_time_now());
    return NULL;
}

static const struct {
    const char *name;
    const char *(*act)(request_rec *r, const apr_table_t *form);
} actions[] = {{"reset", reset}, {"profile", mt_status_demand_profile}};

/* The body's fields, or the query's if there is no body. NULL if it is too long or broken off. */
static const apr_table_t *read_form(request_rec *r)
{
    char body[LONGEST_FORM + 2];
    long length = 0, more = 0;
    if (ap_setup_client_block(r, REQUEST_CHUNKED_DECHUNK) != OK) {
        return NULL;
    }
    for (more = ap_should_client_block(r); more > 0 && length <= LONGEST_FORM; length += more) {
        more = ap_get_client_block(r, body + length, (apr_size_t)(LONGEST_FORM + 1 - length));
    }
    if (more < 0 || length > LONGEST_FORM) {
        return NULL;
    }
    body[length] = '\0';
    return mt_parse_parameters(r->pool, length ? body : r->args);
}

int mt_status_act(request_rec *r)
{
    if (!mt_is_on(r, MT_ADMIN)) {
        return mt_status_say(r, HTTP_FORBIDDEN, "Actions need MemTrackAdmin On.");
    }
    if (mt_is_cross_site(r)) {
        return mt_status_say(r, HTTP_FORBIDDEN, "Actions are refused from another site.");
    }
    const apr_table_t *form = read_form(r);
    if (!form) {
        return mt_status_say(r, HTTP_BAD_REQUEST, "The form is broken or over 1,024 bytes.");
    }
    const char *name = apr_table_get(form, "action"), *error = "action takes one of:";
    for (size_t i = 0; i < MT_COUNT_OF(actions); i++) {
        if (name && !strcmp(name, actions[i].name)) {
            error = actions[i].act(r, form);
            break;
        }
        error = apr_pstrcat(r->pool, error, " ", actions[i].name, NULL);
    }
    if (error) {
        return mt_status_say(r, HTTP_BAD_REQUEST, error);
    }
    /* Back to the page that the form was on, so that reloading it does not act again. */
    apr_table_setn(r->headers_out, "Location", apr_pstrcat(r->pool, "?", r->args, NULL));
    return mt_status_say(r, HTTP_SEE_OTHER, "Done.");
}
