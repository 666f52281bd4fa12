/* The routes of many snapshots as one table, which outlives those snapshots. */
#ifndef MEMTRACK_CLI_MERGED_H
#define MEMTRACK_CLI_MERGED_H

#include "model/schema.h"

typedef struct mt_merged mt_merged;

/* With `any_vhost`, the virtual host is no part of a row's key. */
mt_merged *mt_merged_make(apr_pool_t *pool, bool any_vhost);

void mt_merged_add(mt_merged *merged, const mt_list *routes);

/* A row (mt_route) for each key that was added. Call it once, after the last addition. */
mt_list *mt_merged_routes(mt_merged *merged);

/* Moves the texts and lists that `object` refers to into the table's pool. */
void mt_merged_keep(mt_merged *merged, const mt_schema *schema, void *object);

#endif
