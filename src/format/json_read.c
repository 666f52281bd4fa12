#include "format/json_read.h"

#include <string.h>

#include <apr_strings.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Far more than the module keeps for a route; merging gauges takes quadratic time. */
enum { MOST_GAUGES = 256 };

static const char *to_struct(apr_pool_t *pool, const mt_schema *schema, const json_t *value,
                             void *object);

const char *mt_json_parse(apr_pool_t *pool, const char *bytes, size_t length, json_t **value)
{
    size_t skipped = strlen(BYTE_ORDER_MARK);
    if (length < skipped || memcmp(bytes, BYTE_ORDER_MARK, skipped) != 0) {
        skipped = 0;
    }
    json_error_t error;
    *value = json_loadb(bytes + skipped, length - skipped, JSON_REJECT_DUPLICATES, &error);
    return *value ? NULL
                  : apr_psprintf(pool, "not JSON in UTF-8: line %d: %s", error.line, error.text);
}

const char *mt_check_format(apr_pool_t *pool, int64_t format, int64_t newest)
{
    if (format > newest) {
        return apr_psprintf(pool,
                            "has format %" APR_INT64_T_FMT ", and this memtrack reads up to "
                            "format %" APR_INT64_T_FMT ": upgrade it",
                            format, newest);
    }
    return format < 1 ? "has no \"format\" number, so it is not from mod_memtrack" : NULL;
}

const char *mt_stored_copy(apr_pool_t *pool, const char *text)
{
    size_t size = sizeof "...";
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        size += *at < ' ' || *at > '~' ? strlen("%00") : 1;
    }
    char *copy = apr_palloc(pool, size);
    mt_store_text(copy, size, text);
    return copy;
}

/* Messages from here down continue a path: ".routes" + "[3]" + ".requests" + " is not ...". */

static const char *to_number(const json_t *value, int64_t *number)
{
    *number = json_is_integer(value) ? json_integer_value(value) : MT_ABSENT;
    return json_is_integer(value) || json_is_null(value) ? NULL : " is not a whole number";
}

static const char *to_choice(const char *const *choices, const json_t *value, int *choice)
{
    for (int i = 0; json_is_string(value) && choices[i]; i++) {
        if (!strcmp(choices[i], json_string_value(value))) {
            *choice = i;
            return NULL;
        }
    }
    return " is not one of the values that this memtrack knows";
}

static const char *to_list(apr_pool_t *pool, const mt_schema *schema, const json_t *value,
                           mt_list **list)
{
    if (!json_is_array(value)) {
        return " is not a list";
    }
    size_t size = schema ? schema->size : sizeof(int64_t);
    *list = apr_array_make(pool, 1, (int)size);
    for (size_t i = 0; i < json_array_size(value); i++) {
        const json_t *item = json_array_get(value, i);
        const char *problem = schema ? to_struct(pool, schema, item, apr_array_push(*list))
                                     : to_number(item, apr_array_push(*list));
        if (!problem && schema == &mt_route_schema) {
            problem = mt_route_check(mt_list_item(*list, (int)i));
        }
        if (problem) {
            return apr_psprintf(pool, "[%d]%s", (int)i, problem);
        }
    }
    return NULL;
}

const char *mt_json_to_field(apr_pool_t *pool, const mt_field *field, const json_t *value,
                             void *object)
{
    if (!value || json_is_null(value)) {
        return NULL;
    }
    switch (field->type) {
    case MT_NUMBER:
        return to_number(value, &MT_MEMBER(int64_t, object, field));
    case MT_REAL:
        MT_MEMBER(double, object, field) = json_number_value(value);
        return json_is_number(value) ? NULL : " is not a number";
    case MT_FLAG:
        MT_MEMBER(bool, object, field) = json_is_true(value);
        return json_is_boolean(value) ? NULL : " is not true or false";
    case MT_TEXT:
        if (!json_is_string(value)) {
            return " is not a text";
        }
        MT_MEMBER(const char *, object, field) = mt_stored_copy(pool, json_string_value(value));
        return NULL;
    case MT_CHOICE:
        return to_choice(field->choices, value, &MT_MEMBER(int, object, field));
    case MT_STRUCT:
        return to_struct(pool, field->schema, value, &MT_MEMBER(char, object, field));
    default:
        return to_list(pool, field->schema, value, &MT_MEMBER(mt_list *, object, field));
    }
}

static const char *to_struct(apr_pool_t *pool, const mt_schema *schema, const json_t *value,
                             void *object)
{
    if (!json_is_object(value)) {
        return " is not an object";
    }
    mt_schema_clear(schema, object);
    for (const mt_field *field = schema->fields; field->name; field++) {
        const char *problem =
            mt_json_to_field(pool, field, json_object_get(value, field->name), object);
        if (problem) {
            return apr_pstrcat(pool, ".", field->name, problem, NULL);
        }
    }
    return NULL;
}

const char *mt_route_check(const mt_route *route)
{
    if (!route->id || !route->vhost || !route->method || !route->handler || !route->route) {
        return " lacks its id, vhost, method, handler or route";
    }
    if (route->requests < 0) {
        return " lacks a count of requests";
    }
    if (mt_length(route->peaks) > MT_PEAK_BUCKETS || mt_length(route->gauges) > MOST_GAUGES) {
        return " has too many peaks or gauges";
    }
    MT_EACH (const mt_peak, peak, route->peaks) {
        if (peak->requests < 0 || peak->up_to_bytes < 0) {
            return " has a peak without a size or a count";
        }
    }
    MT_EACH (const mt_gauge, gauge, route->gauges) {
        if (!gauge->name) {
            return " has a gauge without a name";
        }
    }
    return NULL;
}

static const char *to_snapshot(apr_pool_t *pool, const json_t *document, mt_snapshot *snapshot)
{
    int64_t format = json_integer_value(json_object_get(document, "format"));
    const char *problem = mt_check_format(pool, format, MT_SNAPSHOT_FORMAT);
    if (problem) {
        return problem;
    }
    if (!json_is_array(json_object_get(document, "routes"))) {
        return "has no list of \"routes\", so it is not a snapshot";
    }
    problem = to_struct(pool, &mt_snapshot_schema, document, snapshot);
    return problem ? problem + strlen(".") : NULL;
}

const char *mt_json_read(apr_pool_t *pool, const char *bytes, size_t length, mt_snapshot *snapshot)
{
    json_t *document = NULL;
    const char *problem = mt_json_parse(pool, bytes, length, &document);
    problem = problem ? problem : to_snapshot(pool, document, snapshot);
    json_decref(document);
    return problem;
}
