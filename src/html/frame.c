#include "html/markup.h"

#include <string.h>

#include <apr_base64.h>
#include <apr_random.h>
#include <apr_strings.h>

enum { SHA256_SIZE = 32 };

static const char style[] = {
#include "page_style.inc"
    0};

static const char script[] = {
#include "page_script.inc"
    0};

const char *mt_html_digest(apr_pool_t *pool, const char *text)
{
    unsigned char sum[SHA256_SIZE];
    apr_crypto_hash_t *hash = apr_crypto_sha256_new(pool);
    hash->init(hash);
    hash->add(hash, text, strlen(text));
    hash->finish(hash, sum);
    char *encoded = apr_palloc(pool, (apr_size_t)apr_base64_encode_len(sizeof sum));
    apr_base64_encode_binary(encoded, sum, sizeof sum);
    return encoded;
}

/* As much of the policy as a <meta> element may carry. */
static const char *document_policy(apr_pool_t *pool)
{
    return apr_psprintf(pool,
                        "default-src 'none'; style-src 'sha256-%s'; script-src 'sha256-%s'; "
                        "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'",
                        mt_html_digest(pool, style), mt_html_digest(pool, script));
}

const char *mt_html_policy(apr_pool_t *pool)
{
    return apr_pstrcat(pool, document_policy(pool), "; frame-ancestors 'none'", NULL);
}

void mt_html_begin(const mt_output *out, const char *title)
{
    /* The empty icon keeps browsers from asking for /favicon.ico, which would become a route. */
    mt_html(out,
            "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
            "<meta http-equiv=Content-Security-Policy content=\"%s\">\n"
            "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
            "<link rel=icon href=\"data:,\">\n"
            "<title>%s</title>\n",
            document_policy(out->pool), title);
    mt_printf(out, "<style>%s</style>\n<body>\n", style);
}

void mt_html_end(const mt_output *out)
{
    mt_printf(out, "<script>%s</script>\n</body>\n</html>\n", script);
}
