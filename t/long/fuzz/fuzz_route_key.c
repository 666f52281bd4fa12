#include "harness.h"

#include "model/route_key.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    apr_array_header_t *names = apr_array_make(pool, 1, sizeof(char *));
    APR_ARRAY_PUSH(names, const char *) = "do";
    char route[MT_ROUTE_SIZE], folded[MT_ROUTE_SIZE], url[MT_URL_SIZE], method[MT_METHOD_SIZE];
    mt_store_text(method, sizeof method, text);
    const char *query = text, *path = apr_pstrdup(pool, strsep((char **)&query, "?"));
    for (int flag = 0; flag < 2; flag++) {
        mt_route_from_path(route, path, flag, query, names);
        mt_store_url(url, path, flag, query, names);
        assert(is_printable(route) && is_printable(url) && is_printable(method));
        if (*route == '/') {
            mt_route_fold(folded, route, (int)(length % 4));
            assert(is_printable(folded));
        }
    }
}
