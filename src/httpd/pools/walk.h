/* Reads APR's pools from outside, since apr_pool_num_bytes exists only in debug builds. */
#ifndef MEMTRACK_HTTPD_POOLS_WALK_H
#define MEMTRACK_HTTPD_POOLS_WALK_H

#include <apr_pools.h>

#include "model/measures.h"

typedef struct {
    int64_t bytes;  /* in use, the pools' own headers included */
    int64_t blocks; /* what the walk cost */
} mt_pool_size;

/* Whether this APR lays pools out as the functions below assume. Call it before any of them. */
bool mt_pool_layout_holds(void);

/* A pool and its descendants. Never for a tree that another thread may change. */
mt_pool_size mt_pool_walk(const apr_pool_t *pool);

/* What an empty pool has in use. */
int64_t mt_pool_header_bytes(void);

/* The size of the block that every pool starts with, and whether `address` lies in it. */
int64_t mt_pool_first_block_bytes(const apr_pool_t *pool);
bool mt_pool_first_block_has(const apr_pool_t *pool, const void *address);

/* NULL if it has none. */
const char *mt_pool_tag(const apr_pool_t *pool);

#endif
