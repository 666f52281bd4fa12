#include "format/auto.h"

#include <math.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "format/json.h"

/* The field tables nest three deep, and the longest key is under half of this. */
enum { KEY_SIZE = 160, INDEX_SIZE = 16 };

static char *append_camel_case(char *end, const char *name)
{
    for (const char *at = name; *at; at++) {
        if (*at != '_') {
            *end++ = (char)(at == name || at[-1] == '_' ? apr_toupper(*at) : *at);
        }
    }
    *end = '\0';
    return end;
}

/* One line, with a gap left empty between its commas. */
static void write_numbers(const mt_output *out, const char *key, const mt_list *numbers)
{
    mt_printf(out, "%s: ", key);
    for (int i = 0; i < numbers->nelts; i++) {
        int64_t number = APR_ARRAY_IDX(numbers, i, int64_t);
        if (number != MT_ABSENT) {
            mt_printf(out, "%" APR_INT64_T_FMT, number);
        }
        mt_puts(out, i + 1 < numbers->nelts ? "," : "\n");
    }
}

static void write_value(const mt_output *out, const char *key, const mt_field *field,
                        const void *object)
{
    if (field->type == MT_NUMBER && MT_MEMBER(int64_t, object, field) != MT_ABSENT) {
        mt_printf(out, "%s: %" APR_INT64_T_FMT "\n", key, MT_MEMBER(int64_t, object, field));
    }
    else if (field->type == MT_REAL && isfinite(MT_MEMBER(double, object, field))) {
        /* Not APR's %g, which writes a quarter as ".25". */
        mt_printf(out, "%s: ", key);
        mt_json_put(out, mt_json_from_real(MT_MEMBER(double, object, field)));
        mt_puts(out, "\n");
    }
    else if (field->type == MT_TEXT && MT_MEMBER(char *, object, field)) {
        mt_printf(out, "%s: %s\n", key, MT_MEMBER(char *, object, field));
    }
    else if (field->type == MT_FLAG) {
        mt_printf(out, "%s: %s\n", key, MT_MEMBER(bool, object, field) ? "true" : "false");
    }
    else if (field->type == MT_CHOICE) {
        mt_printf(out, "%s: %s\n", key, field->choices[MT_MEMBER(int, object, field)]);
    }
    else if (field->type == MT_NUMBERS && mt_length(MT_MEMBER(mt_list *, object, field))) {
        write_numbers(out, key, MT_MEMBER(mt_list *, object, field));
    }
    else if (field->type == MT_TEXTS) {
        const mt_list *texts = MT_MEMBER(mt_list *, object, field);
        for (int i = 0; i < mt_length(texts); i++) {
            mt_printf(out, "%s[%d]: %s\n", key, i, APR_ARRAY_IDX(texts, i, const char *));
        }
    }
}

/* `key` holds the path so far, up to `end`. */
static void write_struct(const mt_output *out, const char *key, char *end, const mt_schema *schema,
                         const void *object)
{
    for (const mt_field *field = schema->fields; field->name; field++) {
        if (field->type == MT_STRUCT) {
            bool is_server = end == key && field->offset == offsetof(mt_snapshot, server);
            write_struct(out, key, append_camel_case(end, is_server ? "" : field->name),
                         field->schema, &MT_MEMBER(char, object, field));
        }
        else if (field->type != MT_LIST) {
            append_camel_case(end, field->name);
            write_value(out, key, field, object);
        }
        else if (field->singular) {
            const mt_list *list = MT_MEMBER(mt_list *, object, field);
            char *index = append_camel_case(end, field->singular);
            for (int i = 0; i < mt_length(list); i++) {
                write_struct(out, key, index + apr_snprintf(index, INDEX_SIZE, "[%d]", i),
                             field->schema, mt_list_item(list, i));
            }
        }
    }
}

void mt_auto_write(const mt_output *out, const mt_snapshot *snapshot)
{
    char key[KEY_SIZE] = "";
    write_struct(out, key, key, &mt_snapshot_schema, snapshot);
}
