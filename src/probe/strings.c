#include "memtrack/probe/strings.h"

#include <string.h>

#include "memtrack/account/account.h"
#include "memtrack/probe/rebind.h"

static struct {
    char *(*strdup)(const char *);
    char *(*strndup)(const char *, size_t);
    char *(*pstrdup)(apr_pool_t *, const char *);
    char *(*pstrndup)(apr_pool_t *, const char *, apr_size_t);
    char *(*pstrmemdup)(apr_pool_t *, const char *, apr_size_t);
} real;

/* The length is only a bound: measuring every string would cost more than sampling a few. */
static void announce(const char *text, size_t longest)
{
    mt_account *account = mt_thread.account;
    if (account) {
        account->recording.text = text;
        account->recording.text_limit = longest;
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

static char *wrap_pstrdup(apr_pool_t *pool, const char *text)
{
    announce(text, PTRDIFF_MAX);
    return copied(real.pstrdup(pool, text));
}

static char *wrap_pstrndup(apr_pool_t *pool, const char *text, apr_size_t length)
{
    announce(text, length);
    return copied(real.pstrndup(pool, text, length));
}

static char *wrap_pstrmemdup(apr_pool_t *pool, const char *text, apr_size_t length)
{
    announce(text, length);
    return copied(real.pstrmemdup(pool, text, length));
}

void mt_strings_bind(void)
{
    static const mt_binding functions[] = {
        {"strdup", wrap_strdup, &real.strdup, MT_FROM_ANY},
        {"strndup", wrap_strndup, &real.strndup, MT_FROM_ANY},
        {"apr_pstrdup", wrap_pstrdup, &real.pstrdup, MT_FROM_ANY},
        {"apr_pstrndup", wrap_pstrndup, &real.pstrndup, MT_FROM_ANY},
        {"apr_pstrmemdup", wrap_pstrmemdup, &real.pstrmemdup, MT_FROM_ANY}};
    mt_rebind_add(functions, MT_COUNT_OF(functions));
}
