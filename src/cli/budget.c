#include "cli/budget.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "base/patterns.h"
#include "cli/explain.h"
#include "cli/input/snapshots.h"
#include "format/json.h"
#include "format/json_read.h"
#include "model/old_secrets.h"
#include "model/culprits.h"
#include "model/human.h"
#include "model/route.h"

enum { BASELINE_FORMAT = 1, BASELINE_LIMIT_BYTES = 16 << 20 };

static int compare_names(const void *one, const void *other)
{
    return strcmp(((const mt_route_budget *)one)->name, ((const mt_route_budget *)other)->name);
}

static void join(mt_route_budget *route, const mt_route_budget *other)
{
    route->requests = mt_add(route->requests, other->requests);
    route->exhausted = mt_add(route->exhausted, other->exhausted);
    route->objects = mt_max(route->objects, other->objects);
    route->allocated_bytes = mt_max(route->allocated_bytes, other->allocated_bytes);
    route->most_objects = mt_max(route->most_objects, other->most_objects);
    if (other->left_bytes > route->left_bytes) {
        route->left_bytes = other->left_bytes;
        route->left_interval_bytes = other->left_interval_bytes;
        route->left_in = other->left_in;
    }
    route->has_agent |= other->has_agent;
    route->heap = other->heap > route->heap ? other->heap : route->heap;
    route->is_external |= other->is_external;
    route->is_peak_unseen |= other->is_peak_unseen;
    route->growth_doubt = route->growth_doubt ? route->growth_doubt : other->growth_doubt;
    if (other->peak_bytes > route->peak_bytes) {
        route->peak_bytes = other->peak_bytes;
        route->peak_culprit = other->peak_culprit;
    }
    if (other->growth_bytes_per_request > route->growth_bytes_per_request) {
        route->growth_bytes_per_request = other->growth_bytes_per_request;
        route->growth_culprit = other->growth_culprit;
    }
}

/* Sorts the routes, joins those of one name, and indexes them. */
static void settle(mt_budget *budget)
{
    mt_list *routes = budget->routes;
    mt_route_budget *last = NULL;
    qsort(routes->elts, (size_t)routes->nelts, sizeof *last, compare_names);
    budget->routes = apr_array_make(routes->pool, routes->nelts, sizeof *last);
    budget->named = apr_hash_make(routes->pool);
    MT_EACH (const mt_route_budget, route, routes) {
        if (last && !strcmp(last->name, route->name)) {
            join(last, route);
            continue;
        }
        *(last = apr_array_push(budget->routes)) = *route;
        apr_hash_set(budget->named, last->name, APR_HASH_KEY_STRING, last);
    }
}

/* Ruby's agent and reporter count collections. So does PHP's reporter, which counts no objects. */
static mt_heap_kind heap_of(const mt_route *route)
{
    if (route->max[MT_APP_GC_RUNS] != MT_ABSENT &&
        (route->max[MT_APP_OBJECTS] != MT_ABSENT || route->max[MT_APP_PEAK_BYTES] == MT_ABSENT)) {
        return MT_RUBY_HEAP;
    }
    bool is_python = !strcmp(route->handler, "wsgi-script");
    MT_EACH (const mt_gauge, gauge, route->gauges) {
        is_python |= gauge->name && !strncmp(gauge->name, "python_", strlen("python_"));
    }
    return is_python ? MT_PYTHON_HEAP : MT_EXACT_HEAP;
}

static mt_route_budget measure_route(apr_pool_t *pool, const mt_route *route, bool by_vhost)
{
    const char *name = mt_route_title(pool, route), *port = strrchr(route->vhost, ':');
    if (by_vhost) {
        int length = port ? (int)(port - route->vhost) : (int)strlen(route->vhost);
        name = apr_psprintf(pool, "%.*s %s", length, route->vhost, name);
    }
    int64_t growth = route->kept_bytes == MT_ABSENT ? MT_ABSENT : 0;
    return (mt_route_budget){
        .name = name,
        .requests = route->requests,
        .peak_bytes = mt_route_peak(route),
        .growth_bytes_per_request =
            route->verdict == MT_GROWING ? mt_max(route->growth_bytes_per_request, 1) : growth,
        .objects = route->warm_objects,
        .allocated_bytes = route->warm_heap_bytes,
        .most_objects = route->max[MT_APP_OBJECTS],
        .left_bytes = route->left_bytes,
        .left_interval_bytes = route->left_interval_bytes,
        .left_in = route->left_in,
        .has_agent = route->backend != NULL,
        .heap = heap_of(route),
        .is_external = mt_route_is_external(route),
        .is_peak_unseen = mt_route_is_external(route) && route->max[MT_APP_PEAK_BYTES] == MT_ABSENT,
        .exhausted = route->exhausted,
        .growth_doubt = mt_growth_doubt(pool, route),
        .peak_culprit = mt_first_culprit(route, MT_AT_PEAK),
        .growth_culprit = mt_first_culprit(route, MT_KEPT)};
}

mt_budget mt_budget_measure(apr_pool_t *pool, const mt_snapshot *snapshot, bool by_vhost)
{
    mt_budget budget = {.boot_bytes = mt_boot_bytes(snapshot),
                        .worker_boot_bytes = MT_ABSENT,
                        .by_vhost = by_vhost,
                        .routes = apr_array_make(pool, 1, sizeof(mt_route_budget))};
    MT_EACH (const mt_backend, backend, snapshot->backends) {
        budget.worker_boot_bytes = mt_max(budget.worker_boot_bytes, mt_worker_boot_bytes(backend));
    }
    MT_EACH (const mt_finding, finding, snapshot->findings) {
        if (snapshot->server.verdict == MT_GROWING && !budget.worker_growth && finding->kind &&
            !strcmp(finding->kind, "worker")) {
            budget.worker_growth = finding->text;
        }
    }
    MT_EACH (const mt_route, route, snapshot->routes) {
        if (route->requests > 0) {
            APR_ARRAY_PUSH(budget.routes, mt_route_budget) = measure_route(pool, route, by_vhost);
        }
    }
    settle(&budget);
    return budget;
}

static int64_t whole_number(const json_t *value)
{
    double real = json_number_value(value);
    return json_is_number(value) && mt_is_whole(real) ? (int64_t)real : MT_ABSENT;
}

/* People edit baselines, so a figure may be a size such as "16M", and a misspelt name is refused:
 * ignoring it would turn a check off. */
static int64_t figure(const char *where, const char *name, const json_t *value)
{
    int64_t bytes = whole_number(value);
    if (json_is_string(value)) {
        mt_parse_size(json_string_value(value), &bytes);
    }
    if (bytes < 0 && value && !json_is_null(value)) {
        mt_fail("%s: %s takes " MT_SIZE_SYNTAX " in quotes, or null", where, name);
    }
    return bytes;
}

static int64_t count(const char *where, const char *name, const json_t *value)
{
    if (whole_number(value) < 0 && value && !json_is_null(value)) {
        mt_fail("%s: %s takes a whole number, or null", where, name);
    }
    return whole_number(value);
}

/* Version 1.0.0 named Django's routes by their regular expressions. */
static const char *present_name(apr_pool_t *pool, const char *name)
{
    char plain[MT_VHOST_SIZE + MT_METHOD_SIZE + MT_ROUTE_SIZE];
    mt_pattern_write_plain(plain, sizeof plain, name);
    return mt_without_secrets(pool, mt_stored_copy(pool, strstr(name, "(?P<") ? plain : name));
}

static mt_route_budget load_route(apr_pool_t *pool, const char *path, const char *name,
                                  json_t *entry)
{
    const char *where = apr_pstrcat(pool, path, ": ", name, NULL);
    json_t *peak = NULL, *growth = NULL, *objects = NULL, *allocated = NULL, *left = NULL;
    json_error_t error;
    if (json_unpack_ex(entry, &error, JSON_STRICT, "{s?o, s?o, s?o, s?o, s?o}", "peak_bytes", &peak,
                       "growth_bytes_per_request", &growth, "objects", &objects, "allocated_bytes",
                       &allocated, "left_bytes", &left)) {
        mt_fail("%s: takes only peak_bytes, growth_bytes_per_request, objects, allocated_bytes and "
                "left_bytes (%s)",
                where, error.text);
    }
    return (mt_route_budget){
        .name = present_name(pool, name),
        .requests = MT_ABSENT,
        .peak_bytes = figure(where, "peak_bytes", peak),
        .growth_bytes_per_request = figure(where, "growth_bytes_per_request", growth),
        .objects = count(where, "objects", objects),
        .allocated_bytes = figure(where, "allocated_bytes", allocated),
        .left_bytes = figure(where, "left_bytes", left),
        .growth_doubt = json_is_null(growth) ? "the baseline has null for it" : NULL};
}

static json_t *load_document(apr_pool_t *pool, const char *path)
{
    mt_source_content content;
    json_t *document = NULL;
    const char *problem =
        mt_source_read(pool, &(mt_source_options){0}, path, BASELINE_LIMIT_BYTES, &content);
    if (problem) {
        mt_fail("%s", problem);
    }
    problem = mt_json_parse(pool, content.bytes, content.length, &document);
    int64_t format = whole_number(json_object_get(document, "memtrack_baseline"));
    if (!problem) {
        problem = format > 0
                      ? mt_check_format(pool, format, BASELINE_FORMAT)
                      : "is not a baseline, which has \"memtrack_baseline\": 1; --save writes one";
    }
    if (problem) {
        mt_fail("%s: %s", path, problem);
    }
    return document;
}

mt_budget mt_budget_load(apr_pool_t *pool, const char *path)
{
    json_t *document = load_document(pool, path), *boot = NULL, *routes = NULL, *entry = NULL;
    json_error_t error;
    json_t *worker_boot = NULL;
    double format = 0;
    int by_vhost = false;
    if (json_unpack_ex(document, &error, JSON_STRICT, "{s:F, s?o, s?o, s?b, s:o}",
                       "memtrack_baseline", &format, "boot_bytes", &boot, "worker_boot_bytes",
                       &worker_boot, "by_vhost", &by_vhost, "routes", &routes)) {
        mt_fail("%s: takes only boot_bytes, worker_boot_bytes, by_vhost and routes (%s)", path,
                error.text);
    }
    if (!json_is_object(routes)) {
        mt_fail("%s: routes must be an object, with names such as \"GET /a\"", path);
    }
    mt_budget budget = {.boot_bytes = figure(path, "boot_bytes", boot),
                        .worker_boot_bytes = figure(path, "worker_boot_bytes", worker_boot),
                        .by_vhost = by_vhost,
                        .routes = apr_array_make(pool, 1, sizeof(mt_route_budget))};
    const char *name = NULL;
    json_object_foreach(routes, name, entry)
    {
        APR_ARRAY_PUSH(budget.routes, mt_route_budget) = load_route(pool, path, name, entry);
    }
    json_decref(document);
    settle(&budget);
    return budget;
}

const mt_route_budget *mt_budget_find(const mt_budget *budget, const char *name)
{
    return budget->named ? apr_hash_get(budget->named, name, APR_HASH_KEY_STRING) : NULL;
}

bool mt_is_catch_all(const mt_route_budget *route)
{
    return strstr(route->name, " " MT_ROUTE_NOT_FOUND) || strstr(route->name, " " MT_ROUTE_OTHER) ||
           strstr(route->name, " " MT_ROUTE_BAD_REQUEST);
}

static json_t *route_as_json(const mt_route_budget *route)
{
    return json_pack("{s:o, s:o, s:o*, s:o*, s:o*}", "peak_bytes",
                     mt_json_from_number(route->peak_bytes), "growth_bytes_per_request",
                     mt_json_from_number(route->growth_bytes_per_request), "objects",
                     route->objects < 0 ? NULL : json_integer(route->objects), "allocated_bytes",
                     route->allocated_bytes < 0 ? NULL : json_integer(route->allocated_bytes),
                     "left_bytes", route->left_bytes < 0 ? NULL : json_integer(route->left_bytes));
}

/* A route on each line, so that a change reads well in a diff. */
void mt_budget_save(apr_pool_t *pool, const mt_budget *budget, const char *path)
{
    mt_output out = mt_open_output(pool, path);
    mt_printf(&out, "{\n  \"memtrack_baseline\": %d,\n  \"by_vhost\": %s,\n  \"boot_bytes\": ",
              BASELINE_FORMAT, budget->by_vhost ? "true" : "false");
    mt_json_put(&out, mt_json_from_number(budget->boot_bytes));
    if (budget->worker_boot_bytes != MT_ABSENT) {
        mt_printf(&out, ",\n  \"worker_boot_bytes\": %" APR_INT64_T_FMT, budget->worker_boot_bytes);
    }
    mt_puts(&out, ",\n  \"routes\": {");
    const char *before = "\n    ";
    MT_EACH (const mt_route_budget, route, budget->routes) {
        if (!mt_is_catch_all(route)) {
            mt_puts(&out, before);
            mt_json_put(&out, json_string(route->name));
            mt_puts(&out, ": ");
            mt_json_put(&out, route_as_json(route));
            before = ",\n    ";
        }
    }
    mt_puts(&out, "\n  }\n}\n");
    mt_close_output(&out);
}
