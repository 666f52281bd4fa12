#include "model/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_escape.h>
#include <apr_hash.h>
#include <apr_strings.h>

#include "model/schema.h"
#include "model/route.h"
#include "model/route_culprits.h"
#include "model/human.h"

typedef struct {
    const mt_field *field;
    const char *gauge;
} order;

static bool is_sortable(const mt_field *field)
{
    return field && (field->type == MT_NUMBER || field->type == MT_REAL || field->type == MT_TEXT ||
                     field->type == MT_CHOICE);
}

static const char *gauge_name(const char *sort)
{
    size_t length = strlen(MT_GAUGE_PREFIX);
    return strncmp(sort, MT_GAUGE_PREFIX, length) ? NULL : sort + length;
}

static const char *sort_choices(apr_pool_t *pool)
{
    apr_array_header_t *names = apr_array_make(pool, 1, sizeof(char *));
    for (const mt_field *field = mt_route_schema.fields; field->name; field++) {
        if (is_sortable(field)) {
            APR_ARRAY_PUSH(names, const char *) = field->name;
            APR_ARRAY_PUSH(names, const char *) = ", ";
        }
    }
    APR_ARRAY_PUSH(names, const char *) = "or " MT_GAUGE_PREFIX "NAME";
    return apr_array_pstrcat(pool, names, 0);
}

/* Pasted text brings spaces, tabs and line breaks with it. NULL if there is nothing else. */
static const char *single_spaced(apr_pool_t *pool, const char *text)
{
    const char *words = NULL;
    char *rest = apr_pstrdup(pool, text);
    for (const char *word; (word = apr_strtok(NULL, " \t\r\n", &rest));) {
        words = words ? apr_pstrcat(pool, words, " ", word, NULL) : word;
    }
    return words;
}

/* Returns the valid choices if `value` is none of them. */
static const char *set(mt_view *view, apr_pool_t *pool, const char *name, const char *value)
{
    if (!strcmp(name, "sort")) {
        view->sort = value;
        bool is_valid = gauge_name(value) || is_sortable(mt_field_named(&mt_route_schema, value));
        return is_valid ? NULL : sort_choices(pool);
    }
    if (!strcmp(name, "limit")) {
        return mt_parse_count(value, &view->limit) && view->limit ? NULL : "a whole number from 1";
    }
    if (!strcmp(name, "group")) {
        view->group = !strcmp(value, "handler") ? MT_BY_HANDLER
                      : !strcmp(value, "vhost") ? MT_BY_VHOST
                                                : MT_UNGROUPED;
        return view->group ? NULL : "handler or vhost";
    }
    if (!strcmp(name, "window")) {
        view->all_time = true;
        return !strcmp(value, "all") ? NULL : "all";
    }
    if (!strcmp(name, "filter")) {
        view->filter = single_spaced(pool, value);
    }
    else if (!strcmp(name, "handler")) {
        view->handler = value;
    }
    else if (!strcmp(name, "vhost")) {
        view->vhost = value;
    }
    return NULL;
}

const char *mt_view_set(mt_view *view, apr_pool_t *pool, const char *name, const char *value)
{
    /* An empty value is how a form says "the default". */
    const char *choices = *value ? set(view, pool, name, value) : NULL;
    if (!choices) {
        return NULL;
    }
    char shown[MT_HANDLER_SIZE];
    mt_store_text(shown, sizeof shown, value);
    return apr_psprintf(pool, "%s cannot be \"%s\"; it takes %s", name, shown, choices);
}

static const char *decoded(apr_pool_t *pool, const char *text)
{
    const char *plain = apr_punescape_url(pool, text, NULL, NULL, 0);
    return plain ? plain : text;
}

static const char *with_urls(apr_pool_t *pool, const char *spellings, const mt_route *route,
                             const mt_list *requests)
{
    MT_EACH (const mt_worst, request, requests) {
        if (request->url && request->route_id && !strcmp(request->route_id, route->id)) {
            spellings = apr_psprintf(pool, "%s\n%s %s", spellings, request->method, request->url);
        }
    }
    return spellings;
}

/* People paste a route from the table, from its page or from a finding, or type it as it is
 * stored. Each spelling is a line. */
static bool contains(const mt_route *route, const mt_view *view, apr_pool_t *pool)
{
    const char *filter = view->filter;
    const char *title = mt_route_title(pool, route);
    const char *spellings =
        apr_psprintf(pool, "%s %s on %s\n%s on %s\n%s %s %s", title, route->handler, route->vhost,
                     title, route->vhost, route->vhost, route->handler, title);
    if (route->backend) {
        spellings = apr_psprintf(pool, "%s\n%s backend %s on %s", spellings, title, route->backend,
                                 route->vhost);
    }
    MT_EACH (const mt_holder, holder, route->holders) {
        spellings = apr_pstrcat(pool, spellings, "\n", holder->name, NULL);
    }
    MT_EACH (const mt_culprit, culprit, route->culprits) {
        spellings =
            apr_psprintf(pool, "%s\n%s\n%s", spellings, culprit->location ? culprit->location : "",
                         culprit->package ? culprit->package : "");
    }
    spellings =
        with_urls(pool, with_urls(pool, spellings, route, route->worst), route, view->requests);
    return strcasestr(spellings, filter) ||
           strcasestr(decoded(pool, spellings), decoded(pool, filter));
}

static bool matches(const mt_route *route, const mt_view *view, apr_pool_t *pool)
{
    return (!view->handler || !strcmp(view->handler, route->handler)) &&
           (!view->vhost || !strcmp(view->vhost, route->vhost)) &&
           (!view->filter || contains(route, view, pool));
}

static const char *group_name(const mt_route *route, mt_grouping grouping)
{
    return grouping == MT_BY_HANDLER ? route->handler : route->vhost;
}

static void add_to_group(mt_list *groups, apr_hash_t *by_name, mt_grouping grouping,
                         const mt_route *route)
{
    const char *name = group_name(route, grouping);
    mt_route *group = apr_hash_get(by_name, name, APR_HASH_KEY_STRING);
    if (!group) {
        group = apr_array_push(groups);
        mt_route_init(group, groups->pool, grouping == MT_BY_VHOST ? name : MT_ANY, MT_ANY,
                      grouping == MT_BY_HANDLER ? name : MT_ANY, MT_ANY);
        apr_hash_set(by_name, name, APR_HASH_KEY_STRING, group);
    }
    /* Rows do not say in which children they keep it, so the most in one cannot be added up. */
    bool is_kept_by_many = group->kept_bytes > 0 && route->kept_bytes > 0;
    bool was_unknown = group->kept_bytes > 0 && group->kept_child_max_bytes == MT_ABSENT;
    mt_route_merge(group, groups->pool, route);
    if (is_kept_by_many || was_unknown) {
        group->kept_child_max_bytes = MT_ABSENT;
    }
    mt_route_conclude(group);
}

/* A group's lines explain its verdict, so they come only from members that have it. Otherwise a
 * large spike's line would stand beside "growing". */
static void explain_groups(mt_list *groups, apr_hash_t *by_name, mt_grouping grouping,
                           const mt_list *members)
{
    MT_EACH (const mt_route, member, members) {
        mt_route *group = apr_hash_get(by_name, group_name(member, grouping), APR_HASH_KEY_STRING);
        group->culprits = NULL;
        /* What the other members keep must not make a plateau of one's spike. */
        group->verdict =
            member->verdict == MT_SPIKE && group->verdict != MT_GROWING ? MT_SPIKE : group->verdict;
    }
    MT_EACH (const mt_route, member, members) {
        mt_route *group = apr_hash_get(by_name, group_name(member, grouping), APR_HASH_KEY_STRING);
        if (member->verdict == group->verdict) {
            mt_route_merge_culprits(group, groups->pool, member->culprits);
        }
    }
}

static mt_list *grouped(const mt_list *members, mt_grouping grouping, apr_pool_t *pool)
{
    /* Room for every row from the start, so that groups stay where the hash points. */
    mt_list *groups = apr_array_make(pool, members->nelts, sizeof(mt_route));
    apr_hash_t *by_name = apr_hash_make(pool);
    MT_EACH (const mt_route, member, members) {
        add_to_group(groups, by_name, grouping, member);
    }
    explain_groups(groups, by_name, grouping, members);
    return groups;
}

static double gauge_value(const mt_route *route, const char *name)
{
    MT_EACH (const mt_gauge, gauge, route->gauges) {
        if (!strcmp(gauge->name, name)) {
            return gauge->value;
        }
    }
    return -INFINITY;
}

#define DOWNWARDS(a, b) (((a) < (b)) - ((a) > (b)))

static int compare_chosen(const mt_route *a, const mt_route *b, const order *by)
{
    if (by->gauge) {
        return DOWNWARDS(gauge_value(a, by->gauge), gauge_value(b, by->gauge));
    }
    if (!by->field) {
        return 0;
    }
    if (by->field->type == MT_TEXT) {
        const char *one = MT_MEMBER(const char *, a, by->field);
        const char *other = MT_MEMBER(const char *, b, by->field);
        return one && other ? strcmp(one, other) : !one - !other;
    }
    if (by->field->type == MT_REAL) { /* fmax puts what was not measured last */
        return DOWNWARDS(fmax(MT_MEMBER(double, a, by->field), -INFINITY),
                         fmax(MT_MEMBER(double, b, by->field), -INFINITY));
    }
    if (by->field->type == MT_CHOICE) {
        return DOWNWARDS(a->verdict, b->verdict); /* the gravest first */
    }
    return DOWNWARDS(MT_MEMBER(int64_t, a, by->field), MT_MEMBER(int64_t, b, by->field));
}

static int compare(const void *one, const void *other, void *by)
{
    const mt_route *a = one, *b = other;
    int result = compare_chosen(a, b, by);
    result = result ? result : mt_route_compare_urgency(a, b);
    result = result ? result : strcmp(a->route, b->route);
    return result ? result : strcmp(a->id, b->id);
}

void mt_view_sort(const mt_view *view, mt_list *routes)
{
    order by = {NULL, NULL};
    if (view->sort) {
        by = (order){mt_field_named(&mt_route_schema, view->sort), gauge_name(view->sort)};
    }
    qsort_r(routes->elts, (size_t)routes->nelts, sizeof(mt_route), compare, &by);
}

mt_list *mt_view_apply(const mt_view *view, apr_pool_t *pool, const mt_list *routes)
{
    mt_list *shown = apr_array_make(pool, mt_length(routes), sizeof(mt_route));
    MT_EACH (const mt_route, route, routes) {
        if (matches(route, view, pool)) {
            APR_ARRAY_PUSH(shown, mt_route) = *route;
        }
    }
    shown = view->group ? grouped(shown, view->group, pool) : shown;
    mt_view_sort(view, shown);
    if (view->limit && view->limit < shown->nelts) {
        shown->nelts = (int)view->limit;
    }
    return shown;
}

mt_list *mt_troubled_routes(apr_pool_t *pool, const mt_list *routes, int limit)
{
    mt_list *troubled = apr_array_make(pool, 1, sizeof(mt_route));
    MT_EACH (const mt_route, route, routes) {
        if (route->verdict != MT_OK && route->verdict != MT_EXTERNAL) {
            APR_ARRAY_PUSH(troubled, mt_route) = *route;
        }
    }
    return mt_view_apply(&(mt_view){.limit = limit}, pool, troubled);
}
