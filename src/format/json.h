/* The snapshot as JSON. */
#ifndef MEMTRACK_FORMAT_JSON_H
#define MEMTRACK_FORMAT_JSON_H

#include <jansson.h>

#include "format/output.h"
#include "model/schema.h"

/* A figure, a member or a struct of the snapshot as a JSON value, which the caller owns. */
json_t *mt_json_from_number(int64_t number);
/* A whole one is written without a point. NULL for NAN. */
json_t *mt_json_from_real(double real);
json_t *mt_json_from_field(const mt_field *field, const void *object);
json_t *mt_json_from_struct(const mt_schema *schema, const void *object);

/* Writes `value` compactly, and releases it. */
void mt_json_put(const mt_output *out, json_t *value);

/* These have no more than one row as a JSON tree at a time. */
void mt_json_put_list(const mt_output *out, const mt_schema *schema, const mt_list *list);
void mt_json_write(const mt_output *out, const mt_snapshot *snapshot);

#endif
