/* Reads snapshots back from JSON, trusting nothing in them.
 *
 * Unknown members are ignored, missing ones are "not measured", and texts become stored text (see
 * route_key.h). Each function returns NULL, or a message that names the member and its fault. */
#ifndef MEMTRACK_FORMAT_JSON_READ_H
#define MEMTRACK_FORMAT_JSON_READ_H

#include <jansson.h>

#include "model/schema.h"

/* Parses any JSON text into `*value`, which the caller owns. */
const char *mt_json_parse(apr_pool_t *pool, const char *bytes, size_t length, json_t **value);

/* Checks a stored document's format number against the newest that this version reads. */
const char *mt_check_format(apr_pool_t *pool, int64_t format, int64_t newest);

/* Sets one member of `object`, which must be cleared. */
const char *mt_json_to_field(apr_pool_t *pool, const mt_field *field, const json_t *value,
                             void *object);

/* A text from outside, made safe and never cut. */
const char *mt_stored_copy(apr_pool_t *pool, const char *text);

/* Checks that a row from outside has what merging, sorting and showing it rely on. */
const char *mt_route_check(const mt_route *route);

const char *mt_json_read(apr_pool_t *pool, const char *bytes, size_t length, mt_snapshot *snapshot);

#endif
