#include "html/links.h"

#include <string.h>

#include <apr_escape.h>
#include <apr_strings.h>

#include "model/human.h"

static const char *number(apr_pool_t *pool, int64_t value)
{
    return value ? apr_off_t_toa(pool, value) : NULL;
}

/* Of apr_table_entry_t, without those that have their default. */
static const mt_list *parameters_of(apr_pool_t *pool, const mt_address *address)
{
    static const char *const groups[] = {NULL, "handler", "vhost"};
    const mt_view *view = &address->view;
    const char *const all[][2] = {{"route", address->route_id},
                                  {"sort", view->sort},
                                  {"filter", view->filter},
                                  {"handler", view->handler},
                                  {"vhost", view->vhost},
                                  {"group", groups[view->group]},
                                  {"window", view->all_time ? "all" : NULL},
                                  {"limit", number(pool, view->limit)},
                                  {"full", address->in_full},
                                  {"refresh", number(pool, address->refresh_seconds)}};
    apr_table_t *chosen = apr_table_make(pool, MT_COUNT_OF(all));
    for (size_t i = 0; i < MT_COUNT_OF(all); i++) {
        if (all[i][1]) {
            apr_table_addn(chosen, all[i][0], all[i][1]);
        }
    }
    return apr_table_elts(chosen);
}

const char *mt_html_link(apr_pool_t *pool, mt_address address)
{
    const char *query = "?";
    const mt_list *parameters = parameters_of(pool, &address);
    MT_EACH (const apr_table_entry_t, parameter, parameters) {
        query = apr_pstrcat(pool, query, query[1] ? "&" : "", parameter->key, "=",
                            apr_pescape_urlencoded(pool, parameter->val), NULL);
    }
    return query;
}

const char *mt_html_route_link(apr_pool_t *pool, const mt_page *page, const char *route_id)
{
    mt_address address = page->address;
    address.route_id = route_id;
    return mt_html_link(pool, address);
}

void mt_html_address_fields(const mt_output *out, mt_address address)
{
    const mt_list *parameters = parameters_of(out->pool, &address);
    MT_EACH (const apr_table_entry_t, parameter, parameters) {
        mt_html(out, "<input type=hidden name=%s value=\"%s\">", parameter->key, parameter->val);
    }
}

mt_address mt_html_with_part(apr_pool_t *pool, const mt_page *page, const char *part,
                             bool is_in_full)
{
    mt_list *parts = apr_array_make(pool, 1, sizeof(char *));
    char *rest = apr_pstrdup(pool, page->address.in_full ? page->address.in_full : "");
    for (const char *other; (other = apr_strtok(NULL, ",", &rest));) {
        if (strcmp(other, part) != 0) {
            APR_ARRAY_PUSH(parts, const char *) = other;
        }
    }
    if (is_in_full) {
        APR_ARRAY_PUSH(parts, const char *) = part;
    }
    mt_address address = page->address;
    address.in_full = parts->nelts ? apr_array_pstrcat(pool, parts, ',') : NULL;
    return address;
}

bool mt_html_is_in_full(const mt_page *page, const char *part)
{
    for (const char *at = page->address.in_full; at && *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (length == strlen(part) && !strncmp(at, part, length)) {
            return true;
        }
        at += length;
    }
    return false;
}

int mt_html_shown(const mt_page *page, const char *part, int count, int most)
{
    /* A link takes as much room as the one item that it would hide. */
    return count <= most + 1 || mt_html_is_in_full(page, part) ? count : most;
}

void mt_html_show_all(const mt_output *out, const mt_page *page, const char *part, int shown,
                      int count)
{
    mt_address address = mt_html_with_part(out->pool, page, part, true);
    if (shown < count) {
        mt_html(out, "<p class=more><a href=\"%s#%s\">Show %s more</a></p>\n",
                mt_html_link(out->pool, address), part, mt_human_count(out->pool, count - shown));
    }
}
