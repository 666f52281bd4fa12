#include "model/old_secrets.h"

#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "model/parameters.h"
#include "model/route.h"

/* The members, of any struct, that hold a URL or a route's name or quote one. A span's name is one
 * too. */
static const char *const QUOTING[] = {"url", "top_route", "summary", "text", "evidence", "advice"};

typedef struct {
    const char *id, *name;
} identity;

typedef struct {
    apr_pool_t *pool;
    apr_hash_t *routes; /* from each old id to the route's identity now */
} cleaning;

const char *mt_without_secrets(apr_pool_t *pool, const char *text)
{
    if (!text || !mt_has_secret(text)) {
        return text;
    }
    size_t size = 3 * strlen(text) + sizeof "..."; /* percent-encoding at most triples it */
    char *hidden = apr_palloc(pool, size);
    mt_store_name(hidden, size, text, MT_ANYWHERE);
    return hidden;
}

static bool rename_route(apr_pool_t *pool, mt_route *route)
{
    const char *name = mt_without_secrets(pool, route->route);
    if (name == route->route) {
        return false;
    }
    mt_route renamed;
    mt_route_init(&renamed, pool, route->vhost, route->method, route->handler, name);
    route->id = renamed.id;
    route->route = name;
    return true;
}

static void merge_namesakes(apr_pool_t *pool, mt_list *routes)
{
    apr_hash_t *by_id = apr_hash_make(pool);
    mt_route *next = mt_list_item(routes, 0);
    MT_EACH (const mt_route, route, routes) {
        mt_route *first = apr_hash_get(by_id, route->id, APR_HASH_KEY_STRING);
        if (first) {
            mt_route_merge(first, pool, route);
            mt_route_conclude(first);
        }
        else {
            *next = *route;
            apr_hash_set(by_id, next->id, APR_HASH_KEY_STRING, next);
            next++;
        }
    }
    routes->nelts = (int)apr_hash_count(by_id);
}

static void rename_routes(const cleaning *self, mt_list *routes)
{
    bool has_renamed = false;
    MT_EACH (mt_route, route, routes) {
        const char *old_id = route->id;
        has_renamed |= rename_route(self->pool, route);
        const identity now = {route->id, route->route};
        apr_hash_set(self->routes, old_id, APR_HASH_KEY_STRING,
                     apr_pmemdup(self->pool, &now, sizeof now));
    }
    if (has_renamed) {
        merge_namesakes(self->pool, routes);
    }
}

/* Sets the id to the route's new one. NULL if that route is not listed. */
static const identity *follow_id(const cleaning *self, const char **id)
{
    const identity *route = *id ? apr_hash_get(self->routes, *id, APR_HASH_KEY_STRING) : NULL;
    *id = route ? route->id : *id;
    return route;
}

/* Hides the URL's parameters if the route's name is a framework's pattern. For other names, old
 * data does not say whether an application gave them. */
static void hide_parameters(apr_pool_t *pool, const char **url, const identity *route)
{
    if (*url && route && strpbrk(route->name, "<#") && strlen(*url) < MT_URL_SIZE) {
        char stored[MT_URL_SIZE];
        apr_cpystrn(stored, *url, sizeof stored);
        mt_url_hide_parameters(stored, route->name);
        *url = apr_pstrdup(pool, stored);
    }
}

static bool is_quoting(const mt_schema *schema, const mt_field *field)
{
    for (size_t i = 0; i < MT_COUNT_OF(QUOTING); i++) {
        if (!strcmp(field->name, QUOTING[i])) {
            return schema != &mt_culprit_schema;
        }
    }
    return schema == &mt_span_schema;
}

/* NOLINTNEXTLINE(misc-no-recursion): the reader has bounded the depth */
static void clean(const cleaning *self, const mt_schema *schema, void *object)
{
    const char **url = NULL;
    const identity *route = NULL;
    for (const mt_field *field = schema->fields; field->name; field++) {
        void *member = &MT_MEMBER(char, object, field);
        const char **text = field->type == MT_TEXT && *(const char **)member ? member : NULL;
        if (field->type == MT_STRUCT) {
            clean(self, field->schema, member);
        }
        else if (field->type == MT_LIST) {
            for (int i = 0; i < mt_length(*(mt_list **)member); i++) {
                clean(self, field->schema, mt_list_item(*(mt_list **)member, i));
            }
        }
        else if (text && strstr(field->name, "route_id")) {
            route = follow_id(self, text);
        }
        else if (text && is_quoting(schema, field)) {
            *text = mt_without_secrets(self->pool, *text);
            url = strcmp(field->name, "url") ? url : text;
        }
    }
    if (url) {
        hide_parameters(self->pool, url, route);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): a snapshot has runs, and a run has none */
static void rename_all_routes(const cleaning *self, const mt_schema *schema, void *object)
{
    for (const mt_field *field = schema->fields; field->name; field++) {
        if (field->schema == &mt_route_schema) {
            rename_routes(self, MT_MEMBER(mt_list *, object, field));
        }
        else if (field->schema == &mt_run_schema) {
            MT_EACH (mt_run, run, MT_MEMBER(mt_list *, object, field)) {
                rename_all_routes(self, &mt_run_schema, run);
            }
        }
    }
}

void mt_hide_old_secrets(apr_pool_t *pool, const mt_schema *schema, void *object)
{
    const cleaning self = {pool, apr_hash_make(pool)};
    rename_all_routes(&self, schema, object);
    clean(&self, schema, object);
}
