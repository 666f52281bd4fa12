/* Reads APR's pools from outside, since apr_pool_num_bytes exists only in debug builds. */
#ifndef MEMTRACK_HTTPD_POOLS_WALK_H
#define MEMTRACK_HTTPD_POOLS_WALK_H

#include <apr_pools.h>

#include "base/atomics.h"
#include "base/hints.h"

typedef struct {
    int64_t bytes;  /* in use, the pools' own headers included */
    int64_t blocks; /* what the walk cost */
    bool is_whole;  /* false if it left out pools that another thread may be using */
} mt_pool_size;

/* Whether this APR lays pools out as the functions below assume. Call it before any of them. */
bool mt_pool_layout_holds(void);

/* One pool without its descendants, on the thread that may allocate from it. */
mt_pool_size mt_pool_measure(const apr_pool_t *pool);

/* The same with its descendants. To serve another thread, a pool needs an allocator of its own or
 * one with a mutex, so where there are other threads such pools are left out. */
mt_pool_size mt_pool_walk(const apr_pool_t *pool);

/* The size of the block that every pool starts with, and whether `address` lies in it. */
int64_t mt_pool_first_block_bytes(const apr_pool_t *pool);
bool mt_pool_first_block_has(const apr_pool_t *pool, const void *address);

/* How apr_pool_t begins, from APR 1.4 to trunk. */
typedef struct mt_pool_start {
    const struct mt_pool_start *parent, *child, *sibling;
    const void *unread[7];
    const char *tag;
} mt_pool_start;

/* Either is NULL if it has none. */
static inline apr_pool_t *mt_pool_parent(const apr_pool_t *pool)
{
    return (apr_pool_t *)((const mt_pool_start *)pool)->parent;
}

static inline const char *mt_pool_tag(const apr_pool_t *pool)
{
    return ((const mt_pool_start *)pool)->tag;
}

#endif
