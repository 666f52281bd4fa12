#include "format/json_read.h"

#include <string.h>

#include <apr_strings.h>

size_t mt_byte_order_mark(const char *bytes, size_t length)
{
    static const char mark[] = {'\xEF', '\xBB', '\xBF'};
    return length >= sizeof mark && !memcmp(bytes, mark, sizeof mark) ? sizeof mark : 0;
}

const char *mt_json_parse(apr_pool_t *pool, const char *bytes, size_t length, json_t **value)
{
    size_t skipped = mt_byte_order_mark(bytes, length);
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

static void fill(mt_filler *filler, const json_t *value)
{
    const char *name = NULL;
    json_t *part = NULL;
    size_t index = 0;
    switch (json_typeof(value)) {
    case JSON_OBJECT:
        mt_fill_open_struct(filler);
        json_object_foreach((json_t *)value, name, part)
        {
            mt_fill_name(filler, name, strlen(name));
            fill(filler, part);
        }
        mt_fill_close(filler);
        break;
    case JSON_ARRAY:
        mt_fill_open_list(filler);
        json_array_foreach(value, index, part)
        {
            fill(filler, part);
        }
        mt_fill_close(filler);
        break;
    case JSON_STRING:
        mt_fill_text(filler, json_string_value(value), json_string_length(value));
        break;
    case JSON_INTEGER:
        mt_fill_number(filler, json_integer_value(value));
        break;
    case JSON_REAL:
        mt_fill_real(filler, json_real_value(value));
        break;
    case JSON_TRUE:
    case JSON_FALSE:
        mt_fill_flag(filler, json_is_true(value));
        break;
    case JSON_NULL:
        mt_fill_null(filler);
        break;
    }
}

const char *mt_json_to_field(apr_pool_t *pool, const mt_field *field, const json_t *value,
                             void *object)
{
    mt_filler filler;
    mt_filler_start(&filler, pool, field, object);
    if (value) {
        fill(&filler, value);
    }
    return filler.problem;
}
