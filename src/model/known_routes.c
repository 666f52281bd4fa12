#include "model/known_routes.h"

#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

enum {
    LONGEST_WORD = 48,
    MOST_DIGITS = 3,  /* as in "cf7" or "i18n"; a token has more */
    REST_SEGMENTS = 3 /* namespace, version and resource; what follows may be anything */
};

/* The last counts, as it does for PHP. It ends at an ampersand or with the query. */
static const char *value_of(const char *query, const char *name)
{
    const char *found = NULL;
    for (const char *at = query; at; at = strchr(at, '&')) {
        at += *at == '&';
        found = !strncmp(at, name, strlen(name)) && at[strlen(name)] == '=' ? at + strlen(name) + 1
                                                                            : found;
    }
    return found;
}

/* The length of a name that a programmer chose, or 0 if the text does not start with one. */
static size_t word_length(const char *text)
{
    size_t length = 0, digits = 0;
    for (; apr_islower(text[length]) || apr_isdigit(text[length]) || text[length] == '_' ||
           text[length] == '-';
         length++) {
        digits += apr_isdigit(text[length]) != 0;
    }
    return apr_islower(*text) && length <= LONGEST_WORD && digits <= MOST_DIGITS ? length : 0;
}

static bool ends_value(char character)
{
    return !character || character == '&';
}

static size_t slash_length(const char *text)
{
    return *text == '/' ? 1 : strncasecmp(text, "%2F", 3) ? 0 : 3;
}

static bool name_rest_route(char *name, const char *site, int site_length, const char *value)
{
    int length = apr_snprintf(name, MT_ROUTE_SIZE, "%.*s/wp-json", site_length, site), count = 0;
    for (; count < REST_SEGMENTS && slash_length(value); count++) {
        const char *word = value + slash_length(value), *end = word + word_length(word);
        if (end == word || !(ends_value(*end) || slash_length(end))) {
            break;
        }
        length +=
            apr_snprintf(name + length, MT_ROUTE_SIZE - length, "/%.*s", (int)(end - word), word);
        value = end;
    }
    if (!ends_value(value[slash_length(value)])) {
        apr_cpystrn(name + length, "/{id}", MT_ROUTE_SIZE - length);
    }
    return count > 0;
}

MT_WARM bool mt_known_route(char name[MT_ROUTE_SIZE], const char *route, const char *query)
{
    const char *file = strrchr(route, '/'), *value;
    if (!file) {
        return false;
    }
    if (!strcmp(file, "/admin-ajax.php") || !strcmp(file, "/admin-post.php")) {
        value = value_of(query, "action");
        size_t length = value ? word_length(value) : 0;
        return length && ends_value(value[length]) &&
               apr_snprintf(name, MT_ROUTE_SIZE, "?action=%.*s", (int)length, value);
    }
    if (strcmp(file, "/") != 0 && strcmp(file, "/index.php") != 0) {
        return false;
    }
    if ((value = value_of(query, "rest_route"))) {
        return name_rest_route(name, route, (int)(file - route), value);
    }
    return value_of(query, "s") &&
           apr_snprintf(name, MT_ROUTE_SIZE, "%.*s/?s={search}", (int)(file - route), route);
}
