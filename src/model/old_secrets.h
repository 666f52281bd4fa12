/* Version 1.0.0 stored URLs with their secrets. These take them out of what is read from a file or
 * another host, by the rule that now keeps them out of the server. Each changes nothing else. */
#ifndef MEMTRACK_MODEL_OLD_SECRETS_H
#define MEMTRACK_MODEL_OLD_SECRETS_H

#include "model/schema.h"

/* For stored text, which is never cut. Returns `text` itself if it has no secret. */
const char *mt_without_secrets(apr_pool_t *pool, const char *text);

/* For an mt_snapshot or an mt_run. A route that is renamed gets the id of its new name, also where
 * others refer to it, and routes that then have one name are merged. */
void mt_hide_old_secrets(apr_pool_t *pool, const mt_schema *schema, void *object);

#endif
