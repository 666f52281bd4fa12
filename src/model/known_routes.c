#include "model/known_routes.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_lib.h>
#include <apr_strings.h>

enum {
    LONGEST_WORD = 48,
    MOST_DIGITS = 3,  /* as in "cf7" or "i18n"; a token has more */
    REST_SEGMENTS = 3 /* namespace, version and resource; what follows may be anything */
};

/* A query parameter's value, which ends at "&" or NUL. If it is repeated the last counts, as in
 * PHP. */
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

static bool name_wordpress_query(char *name, const char *route, const char *query)
{
    const char *file = strrchr(route, '/'), *value;
    if (!file || (strcmp(file, "/") != 0 && strcmp(file, "/index.php") != 0)) {
        return false;
    }
    if ((value = value_of(query, "rest_route"))) {
        return name_rest_route(name, route, (int)(file - route), value);
    }
    return value_of(query, "s") &&
           apr_snprintf(name, MT_ROUTE_SIZE, "%.*s/?s={search}", (int)(file - route), route);
}

/* Sets `page` to "Special:Log" for the percent-encoded title "Special:Log/Ann". The name of such a
 * page is letters alone, and what follows it may be anything. */
static bool find_special_page(char page[MT_ROUTE_SIZE], const mt_front_controller *controller,
                              const char *title)
{
    char encoded[MT_ROUTE_SIZE];
    apr_cpystrn(encoded, title, (size_t)mt_min((int64_t)strcspn(title, "/&") + 1, MT_ROUTE_SIZE));
    apr_status_t status = apr_unescape_url(page, encoded, APR_ESCAPE_STRING, NULL, NULL, 0, NULL);
    if (!controller->special_prefixes || (status != APR_SUCCESS && status != APR_NOTFOUND)) {
        return false;
    }
    page[strcspn(page, "/")] = '\0';
    for (const char *const *prefix = controller->special_prefixes; *prefix; prefix++) {
        if (!strncmp(page, *prefix, strlen(*prefix))) {
            const char *name = page + strlen(*prefix), *end = name;
            while (!apr_isascii(*end) || apr_isalpha(*end) || *end == '_') {
                end++;
            }
            return !*end && end > name && end - name <= LONGEST_WORD;
        }
    }
    return false;
}

/* Where a page's title starts in a wiki's route: after the script's name, or else at the first
 * segment that starts with a capital or a percent sign, or at the last. It is the route's end if
 * there is none. */
static const char *title_in(const char *route, const mt_front_controller *controller)
{
    const char *script = strstr(route, controller->script), *segment = route + (*route == '/');
    if (script) {
        script += strlen(controller->script);
        return script + (*script == '/');
    }
    while (!apr_isupper(*segment) && *segment != '%' && strchr(segment, '/')) {
        segment = strchr(segment, '/') + 1;
    }
    return segment;
}

static bool name_by_controller(mt_known_name *known, const mt_front_controller *controller,
                               const char *route, const char *query)
{
    char page[MT_ROUTE_SIZE], *name = known->name;
    const char *in_path = controller->title ? title_in(route, controller) : strchr(route, '\0');
    const char *in_query = controller->title ? value_of(query, controller->title) : NULL;
    known->folder_length = (size_t)(in_path - route);
    int length = apr_snprintf(name, MT_ROUTE_SIZE, "%.*s", (int)known->folder_length, route);
    if (find_special_page(page, controller, *in_path || !in_query ? in_path : in_query)) {
        return *in_path ? apr_snprintf(name + length, MT_ROUTE_SIZE - length, "%s", page)
                        : apr_snprintf(name + length, MT_ROUTE_SIZE - length, "?%s=%s",
                                       controller->title, page);
    }
    if (*in_path) {
        length += apr_snprintf(name + length, MT_ROUTE_SIZE - length, "{title}");
    }
    const char *action = value_of(query, controller->action);
    size_t size = action ? word_length(action) : 0;
    if (!size || !ends_value(action[size])) {
        return *in_path;
    }
    /* If the parameter is repeated, an earlier value has not been looked at. */
    bool is_only = strstr(query, controller->action) + strlen(controller->action) + 1 == action;
    known->parameter = is_only ? controller->action : NULL;
    return apr_snprintf(name + length, MT_ROUTE_SIZE - length, "?%s=%.*s", controller->action,
                        (int)size, action);
}

MT_WARM bool mt_known_route(mt_known_name *known, const mt_front_controller *controller,
                            const char *route, const char *query)
{
    known->folder_length = strlen(route);
    known->parameter = NULL;
    return controller ? name_by_controller(known, controller, route, query)
                      : query && name_wordpress_query(known->name, route, query);
}
