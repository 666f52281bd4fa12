#include "cli/merged.h"

#include <string.h>

#include <apr_hash.h>
#include <apr_strings.h>

#include "model/route.h"

struct mt_merged {
    apr_pool_t *pool;
    bool any_vhost;
    apr_hash_t *texts; /* one copy of each, so that equal texts have equal pointers */
    apr_hash_t *rows;  /* by the pointers to the four texts of their key */
};

mt_merged *mt_merged_make(apr_pool_t *pool, bool any_vhost)
{
    const mt_merged empty = {pool, any_vhost, apr_hash_make(pool), apr_hash_make(pool)};
    return apr_pmemdup(pool, &empty, sizeof empty);
}

static const char *own_text(mt_merged *self, const char *text)
{
    const char *own = text ? apr_hash_get(self->texts, text, APR_HASH_KEY_STRING) : NULL;
    if (text && !own) {
        own = apr_pstrdup(self->pool, text);
        apr_hash_set(self->texts, own, APR_HASH_KEY_STRING, own);
    }
    return own;
}

static void keep_list(mt_merged *self, const mt_schema *schema, mt_list **list)
{
    if (!*list) {
        return;
    }
    if ((*list)->pool != self->pool) {
        mt_list *own = apr_array_make(self->pool, (*list)->nelts, (*list)->elt_size);
        apr_array_cat(own, *list);
        *list = own;
    }
    for (int i = 0; schema && i < (*list)->nelts; i++) {
        mt_merged_keep(self, schema, mt_list_item(*list, i));
    }
}

void mt_merged_keep(mt_merged *merged, const mt_schema *schema, void *object)
{
    for (const mt_field *field = schema->fields; field->name; field++) {
        if (field->type == MT_TEXT) {
            const char **text = &MT_MEMBER(const char *, object, field);
            *text = own_text(merged, *text);
        }
        else if (field->type == MT_STRUCT) {
            mt_merged_keep(merged, field->schema, &MT_MEMBER(char, object, field));
        }
        else if (field->type == MT_LIST || field->type == MT_NUMBERS) {
            keep_list(merged, field->schema, &MT_MEMBER(mt_list *, object, field));
        }
        else if (field->type == MT_TEXTS) {
            mt_list **texts = &MT_MEMBER(mt_list *, object, field);
            keep_list(merged, NULL, texts);
            MT_EACH (const char *, text, *texts) {
                *text = own_text(merged, *text);
            }
        }
    }
}

static mt_route *row_for(mt_merged *self, const mt_route *route)
{
    const char *key[] = {own_text(self, self->any_vhost ? MT_ANY : route->vhost),
                         own_text(self, route->method), own_text(self, route->handler),
                         own_text(self, route->route)};
    mt_route *row = apr_hash_get(self->rows, key, sizeof key);
    if (!row) {
        row = apr_palloc(self->pool, sizeof *row);
        mt_route_init(row, self->pool, key[0], key[1], key[2], key[3]);
        apr_hash_set(self->rows, apr_pmemdup(self->pool, key, sizeof key), sizeof key, row);
    }
    return row;
}

void mt_merged_add(mt_merged *merged, const mt_list *routes)
{
    MT_EACH (const mt_route, route, routes) {
        mt_route *row = row_for(merged, route);
        mt_route_merge(row, merged->pool, route);
        mt_merged_keep(merged, &mt_route_schema, row);
    }
}

mt_list *mt_merged_routes(mt_merged *merged)
{
    mt_list *rows =
        apr_array_make(merged->pool, (int)apr_hash_count(merged->rows), sizeof(mt_route));
    for (apr_hash_index_t *at = apr_hash_first(NULL, merged->rows); at; at = apr_hash_next(at)) {
        mt_route *row = apr_hash_this_val(at);
        mt_route_conclude(row);
        APR_ARRAY_PUSH(rows, mt_route) = *row;
    }
    return rows;
}
