#include "httpd/status/actions.h"

#include "httpd/settings.h"
#include "httpd/server.h"
#include "httpd/status/answer.h"
#include "httpd/status/guard.h"
#include "httpd/status/inspect.h"
#include "httpd/status/profile.h"
#include "model/snapshot.h"

enum { LONGEST_FORM = 1024 };

/* Each returns an HTTP status, and may change what is said with it. */
static int reset(request_rec *r, const apr_table_t *form, const char **message)
{
    mt_segment_reset(mt_shared, apr_time_now());
    return HTTP_SEE_OTHER;
}

static const struct {
    const char *name;
    int (*act)(request_rec *r, const apr_table_t *form, const char **message);
} actions[] = {{"reset", reset},
               {"profile", mt_status_demand_profile},
               {"inspect", mt_status_demand_inspection}};

/* The body's fields, or the query's if it has none. NULL if it is too long or broken off. */
static const apr_table_t *read_form(request_rec *r)
{
    /* Scripts do not always say what they send. */
    apr_table_setn(r->headers_in, "Content-Type", "application/x-www-form-urlencoded");
    apr_array_header_t *pairs;
    if (ap_parse_form_data(r, NULL, &pairs, LONGEST_FORM, LONGEST_FORM) != OK) {
        return NULL;
    }
    apr_table_t *form = pairs->nelts ? apr_table_make(r->pool, pairs->nelts) : mt_status_query(r);
    MT_EACH (const ap_form_pair_t, pair, pairs) {
        char *value;
        apr_size_t length;
        apr_brigade_pflatten(pair->value, &value, &length, r->pool);
        apr_table_setn(form, pair->name, apr_pstrndup(r->pool, value, length));
    }
    return form;
}

static int act(request_rec *r, const apr_table_t *form, const char **message)
{
    const char *name = apr_table_get(form, "action"), *choices = "action takes one of:";
    for (size_t i = 0; i < MT_COUNT_OF(actions); i++) {
        if (name && !strcmp(name, actions[i].name)) {
            return actions[i].act(r, form, message);
        }
        choices = apr_pstrcat(r->pool, choices, " ", actions[i].name, NULL);
    }
    *message = choices;
    return HTTP_BAD_REQUEST;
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
    const char *message = "Done.";
    int status = act(r, form, &message);
    if (status == HTTP_SEE_OTHER) {
        /* Back to the page that the form was on, so that reloading it does not act again. */
        apr_table_setn(r->headers_out, "Location", apr_pstrcat(r->pool, "?", r->args, NULL));
    }
    return mt_status_say(r, status, message);
}
