/* Reads JSON as a tree, and the snapshot's structs from it as filler.h describes. Each function
 * that gives a text returns NULL, or what is wrong. */
#ifndef MEMTRACK_FORMAT_JSON_READ_H
#define MEMTRACK_FORMAT_JSON_READ_H

#include <jansson.h>

#include "format/filler.h"

/* The length of the mark with which editors on Windows begin UTF-8, or 0 without one. */
size_t mt_byte_order_mark(const char *bytes, size_t length);

/* Parses any JSON text into `*value`, which the caller owns. */
const char *mt_json_parse(apr_pool_t *pool, const char *bytes, size_t length, json_t **value);

/* Checks a stored document's format number against the newest that this version reads. */
const char *mt_check_format(apr_pool_t *pool, int64_t format, int64_t newest);

/* Sets one member of `object`, which must be cleared. */
const char *mt_json_to_field(apr_pool_t *pool, const mt_field *field, const json_t *value,
                             void *object);

#endif
