#include "httpd/features/panel_policy.h"

#include "html/panel.h"

/* Of those that a policy has, the first here governs a <style> element. */
static const char *const governing[] = {"style-src-elem", "style-src", "default-src"};

/* A hash would cancel 'unsafe-inline', unless another hash or a nonce has done so already. */
static bool allows_inline(const char *sources)
{
    return ap_strcasestr(sources, "'unsafe-inline'") && !ap_strcasestr(sources, "'sha") &&
           !ap_strcasestr(sources, "'nonce-");
}

static const char *amend_policy(apr_pool_t *pool, const char *policy)
{
    const char *sources[MT_COUNT_OF(governing)] = {NULL}, *others = "";
    for (const char *rest = policy; *rest;) {
        const char *directive = ap_getword(pool, &rest, ';'), *value = directive;
        const char *name = ap_getword_conf(pool, &value);
        for (size_t i = 0; i < MT_COUNT_OF(governing); i++) {
            sources[i] = !sources[i] && !strcasecmp(name, governing[i]) ? value : sources[i];
        }
        if (strcasecmp(name, governing[0]) != 0) {
            others = apr_pstrcat(pool, others, directive, ";", NULL);
        }
    }
    const char *allowed = sources[0] ? sources[0] : sources[1] ? sources[1] : sources[2];
    if (!allowed || allows_inline(allowed)) {
        return policy;
    }
    bool is_none = !strncasecmp(allowed, "'none'", strlen("'none'"));
    return apr_psprintf(pool, "%s %s %s 'sha256-%s'", others, governing[0], is_none ? "" : allowed,
                        mt_html_panel_digest(pool));
}

static void amend_headers(apr_pool_t *pool, apr_table_t *headers)
{
    MT_EACH (apr_table_entry_t, header, apr_table_elts(headers)) {
        if (strcasecmp(header->key, "Content-Security-Policy") != 0 &&
            strcasecmp(header->key, "Content-Security-Policy-Report-Only") != 0) {
            continue;
        }
        apr_array_header_t *policies = apr_array_make(pool, 1, sizeof(char *));
        for (const char *rest = header->val; *rest;) {
            APR_ARRAY_PUSH(policies, const char *) =
                amend_policy(pool, ap_getword(pool, &rest, ','));
        }
        header->val = apr_array_pstrcat(pool, policies, ',');
    }
}

void mt_panel_amend_policies(request_rec *r)
{
    amend_headers(r->pool, r->headers_out);
    amend_headers(r->pool, r->err_headers_out);
}
