#include "httpd/pools/strings.h"

#include <string.h>

#include <apr_strings.h>

#include "account/account.h"
#include "httpd/pools/wrappers.h"
#include "probe/rebind.h"

static struct {
    char *(*strdup)(const char *);
    char *(*strndup)(const char *, size_t);
    char *(*pstrdup)(apr_pool_t *, const char *);
    char *(*pstrndup)(apr_pool_t *, const char *, apr_size_t);
    char *(*pstrmemdup)(apr_pool_t *, const char *, apr_size_t);
    void *pmemdup, *psprintf, *pstrcat; /* never called; they only identify the slots */
} real;

static bool announces, charges;

/* The length is only a bound: measuring every string would cost more than sampling a few. */
static void announce(const char *text, size_t longest)
{
    mt_account *account = mt_thread.account;
    if (account && announces) {
        account->capture.text = text;
        account->capture.text_limit = longest;
    }
}

static char *copied(char *copy)
{
    announce(NULL, 0);
    return copy;
}

static char *wrap_strdup(const char *text)
{
    announce(text, PTRDIFF_MAX);
    return copied(real.strdup(text));
}

static char *wrap_strndup(const char *text, size_t length)
{
    announce(text, length);
    return copied(real.strndup(text, length));
}

static char *charged(apr_pool_t *pool, char *copy)
{
    return charges && copy ? mt_pools_charge(pool, copy, strlen(copy) + 1) : copy;
}

static char *wrap_pstrdup(apr_pool_t *pool, const char *text)
{
    announce(text, PTRDIFF_MAX);
    return copied(charged(pool, real.pstrdup(pool, text)));
}

static char *wrap_pstrndup(apr_pool_t *pool, const char *text, apr_size_t length)
{
    announce(text, length);
    return copied(charged(pool, real.pstrndup(pool, text, length)));
}

static char *wrap_pstrmemdup(apr_pool_t *pool, const char *text, apr_size_t length)
{
    announce(text, length);
    char *copy = real.pstrmemdup(pool, text, length);
    return copied(charges ? mt_pools_charge(pool, copy, length + 1) : copy);
}

/* The rest are wrapped only to be charged. The module's own calls are never rebound. */

static void *wrap_pmemdup(apr_pool_t *pool, const void *bytes, apr_size_t length)
{
    return mt_pools_charge(pool, apr_pmemdup(pool, bytes, length), length);
}

static char *wrap_psprintf(apr_pool_t *pool, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = apr_pvsprintf(pool, format, arguments);
    va_end(arguments);
    return charged(pool, text);
}

/* Reimplemented, since C cannot forward variadic arguments and APR has no va_list form of it. */
static char *wrap_pstrcat(apr_pool_t *pool, ...)
{
    va_list parts;
    size_t size = 1;
    va_start(parts, pool);
    for (const char *part; (part = va_arg(parts, const char *));) {
        size += strlen(part);
    }
    va_end(parts);
    char *whole = apr_palloc(pool, size), *end = whole;
    va_start(parts, pool);
    for (const char *part; (part = va_arg(parts, const char *));) {
        end = mempcpy(end, part, strlen(part));
    }
    va_end(parts);
    *end = '\0';
    return mt_pools_charge(pool, whole, size);
}

static void bind_pool_copies(void)
{
    static const mt_binding functions[] = {
        {"apr_pstrdup", wrap_pstrdup, &real.pstrdup, MT_FROM_ANY},
        {"apr_pstrndup", wrap_pstrndup, &real.pstrndup, MT_FROM_ANY},
        {"apr_pstrmemdup", wrap_pstrmemdup, &real.pstrmemdup, MT_FROM_ANY}};
    if (!real.pstrdup) {
        mt_rebind_add(functions, MT_COUNT_OF(functions));
    }
}

void mt_strings_bind(void)
{
    static const mt_binding functions[] = {{"strdup", wrap_strdup, &real.strdup, MT_FROM_ANY},
                                           {"strndup", wrap_strndup, &real.strndup, MT_FROM_ANY}};
    announces = true;
    mt_rebind_add(functions, MT_COUNT_OF(functions));
    bind_pool_copies();
}

void mt_strings_bind_to_charge(void)
{
    static const mt_binding functions[] = {
        {"apr_pmemdup", wrap_pmemdup, &real.pmemdup, MT_FROM_ANY},
        {"apr_psprintf", wrap_psprintf, &real.psprintf, MT_FROM_ANY},
        {"apr_pstrcat", wrap_pstrcat, &real.pstrcat, MT_FROM_ANY}};
    charges = true;
    mt_rebind_add(functions, MT_COUNT_OF(functions));
    bind_pool_copies();
}
