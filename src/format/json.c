#include "format/json.h"

#include "model/human.h"

#include <math.h>

/* All that a double holds without showing its binary noise. */
#define DIGITS JSON_REAL_PRECISION(15)

json_t *mt_json_from_number(int64_t number)
{
    return number == MT_ABSENT ? json_null() : json_integer(number);
}

static json_t *from_list(const mt_field *field, const mt_list *list)
{
    json_t *array = json_array();
    for (int i = 0; i < mt_length(list); i++) {
        const void *item = mt_list_item(list, i);
        json_array_append_new(array, field->schema ? mt_json_from_struct(field->schema, item)
                                     : field->type == MT_TEXTS
                                         ? json_string(*(char *const *)item)
                                         : mt_json_from_number(*(const int64_t *)item));
    }
    return array;
}

json_t *mt_json_from_real(double real)
{
    return (double)mt_whole_part(real) == real ? json_integer((json_int_t)real) : json_real(real);
}

json_t *mt_json_from_field(const mt_field *field, const void *object)
{
    json_t *value = NULL; /* Jansson's answer to NAN and to a NULL text */
    switch (field->type) {
    case MT_NUMBER:
        return mt_json_from_number(MT_MEMBER(int64_t, object, field));
    case MT_FLAG:
        return json_boolean(MT_MEMBER(bool, object, field));
    case MT_CHOICE:
        return json_string(field->choices[MT_MEMBER(int, object, field)]);
    case MT_STRUCT:
        return mt_json_from_struct(field->schema, &MT_MEMBER(char, object, field));
    case MT_NUMBERS:
    case MT_TEXTS:
    case MT_LIST:
        return from_list(field, MT_MEMBER(mt_list *, object, field));
    case MT_REAL:
        value = mt_json_from_real(MT_MEMBER(double, object, field));
        break;
    case MT_TEXT:
        value = json_string(MT_MEMBER(const char *, object, field));
        break;
    }
    return value ? value : json_null();
}

json_t *mt_json_from_struct(const mt_schema *schema, const void *object)
{
    json_t *members = json_object();
    for (const mt_field *field = schema->fields; field->name; field++) {
        json_object_set_new_nocheck(members, field->name, mt_json_from_field(field, object));
    }
    return members;
}

static int write_piece(const char *bytes, size_t length, void *out)
{
    mt_write(out, bytes, length);
    return 0;
}

void mt_json_put(const mt_output *out, json_t *value)
{
    json_dump_callback(value, write_piece, (void *)out, JSON_COMPACT | JSON_ENCODE_ANY | DIGITS);
    json_decref(value);
}

void mt_json_put_list(const mt_output *out, const mt_schema *schema, const mt_list *list)
{
    mt_puts(out, "[");
    for (int i = 0; i < mt_length(list); i++) {
        mt_puts(out, i ? ",\n" : "\n");
        mt_json_put(out, mt_json_from_struct(schema, mt_list_item(list, i)));
    }
    mt_puts(out, "]");
}

void mt_json_write(const mt_output *out, const mt_snapshot *snapshot)
{
    for (const mt_field *field = mt_snapshot_schema.fields; field->name; field++) {
        mt_printf(out, "%s\"%s\":", field == mt_snapshot_schema.fields ? "{" : ",\n", field->name);
        if (field->type == MT_LIST) {
            mt_json_put_list(out, field->schema, MT_MEMBER(mt_list *, snapshot, field));
        }
        else {
            mt_json_put(out, mt_json_from_field(field, snapshot));
        }
    }
    mt_puts(out, "}\n");
}
