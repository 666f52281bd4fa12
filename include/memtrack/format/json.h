/* The snapshot as JSON. */
#ifndef MEMTRACK_FORMAT_JSON_H
#define MEMTRACK_FORMAT_JSON_H

#include <jansson.h>

#include "memtrack/format/output.h"
#include "memtrack/model/fields.h"

/* One struct of the snapshot as a JSON object, which the caller owns. */
json_t *mt_json_from_record(const mt_record *record, const void *object);

/* Writes `value` compactly, and releases it. */
void mt_json_put(const mt_output *out, json_t *value);

/* Writes the whole snapshot, with no more than one row as a JSON tree at a time. */
void mt_json_write(const mt_output *out, const mt_snapshot *snapshot);

#endif
