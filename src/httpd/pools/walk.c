#include "httpd/pools/walk.h"

#include <apr_allocator.h>

/* A pool lives in its own first block, right after the public node that links its blocks. */
static const apr_memnode_t *first_block(const void *pool)
{
    return (const apr_memnode_t *)((const char *)pool - APR_MEMNODE_T_SIZE);
}

static inline void add_blocks(mt_pool_size *size, const void *pool)
{
    const apr_memnode_t *block = first_block(pool);
    do {
        size->bytes += block->first_avail - ((const char *)block + APR_MEMNODE_T_SIZE);
        size->blocks++;
        block = block->next;
    } while (block != first_block(pool));
}

MT_HOT mt_pool_size mt_pool_measure(const apr_pool_t *pool)
{
    mt_pool_size size = {0};
    add_blocks(&size, pool);
    return size;
}

static apr_allocator_t *allocator_of(const void *pool)
{
    return apr_pool_allocator_get((apr_pool_t *)pool);
}

mt_pool_size mt_pool_walk(const apr_pool_t *pool)
{
    bool is_alone = MT_IS_ONLY_THREAD;
    if (!is_alone && apr_allocator_mutex_get(allocator_of(pool))) {
        return mt_pool_measure(pool);
    }
    mt_pool_size size = {.is_whole = true};
    const mt_pool_start *root = (const mt_pool_start *)pool;
    for (const mt_pool_start *at = root;;) {
        bool is_ours = is_alone || allocator_of(at) == allocator_of(root);
        size.is_whole &= is_ours;
        if (is_ours) {
            add_blocks(&size, at);
        }
        if (is_ours && at->child) {
            at = at->child;
            continue;
        }
        while (at != root && !at->sibling) {
            at = at->parent;
        }
        if (at == root) {
            return size;
        }
        at = at->sibling;
    }
}

int64_t mt_pool_first_block_bytes(const apr_pool_t *pool)
{
    return first_block(pool)->endp - (const char *)first_block(pool);
}

MT_WARM bool mt_pool_first_block_has(const apr_pool_t *pool, const void *address)
{
    return (uintptr_t)address - (uintptr_t)pool < (uintptr_t)mt_pool_first_block_bytes(pool);
}

/* Compares pointers and follows none, so that a wrong layout fails instead of crashing. */
static bool links_hold(apr_pool_t *root, apr_pool_t *elder, apr_pool_t *younger)
{
    static const char tag[] = "memtrack";
    const mt_pool_start *top = (mt_pool_start *)root, *last = (mt_pool_start *)younger;
    apr_pool_tag(root, tag);
    const char *next = apr_palloc(root, 8);
    return top->child == last && last->parent == top && last->sibling == (mt_pool_start *)elder &&
           !last->child && top->tag == tag && first_block(root)->next == first_block(root) &&
           first_block(root)->first_avail == next + 8;
}

bool mt_pool_layout_holds(void)
{
    enum { PIECES = 24, PIECE_BYTES = 1000 }; /* several blocks' worth */
    apr_pool_t *root, *elder, *younger;
    if (apr_pool_create_unmanaged(&root)) { /* whose allocator has no mutex */
        return false;
    }
    bool holds = !apr_pool_create(&elder, root) && !apr_pool_create(&younger, root) &&
                 links_hold(root, elder, younger);
    if (holds) {
        int64_t before = mt_pool_walk(root).bytes;
        for (int i = 0; i < PIECES; i++) {
            (void)apr_palloc(elder, PIECE_BYTES);
        }
        holds = mt_pool_walk(root).bytes - before == (int64_t)PIECES * PIECE_BYTES;
    }
    apr_pool_destroy(root);
    return holds;
}
