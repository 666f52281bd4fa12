/* The rules of the shared segment, and the tools that keep them.
 *
 * A child can be killed at any instruction, so nobody waits for anybody. Any child can write
 * anything there and the parent is root, so it holds no pointers, and whatever is read from it is
 * bounded before it is used as an index and cleaned before it is used as text. */
#ifndef MEMTRACK_STORE_SHARED_H
#define MEMTRACK_STORE_SHARED_H

#include <apr_pools.h>
#include <apr_time.h>

#include "base/kept.h"

/* A terminated copy of at most `size` - 1 bytes, with "?" for any that is not printable ASCII. */
const char *mt_shared_text(apr_pool_t *pool, const char *text, size_t size);
#define MT_SHARED_TEXT(pool, array) mt_shared_text((pool), (array), sizeof(array))

/* The same in place, for a private copy. */
void mt_clean_text(char *text, size_t size);

/* Whether that is a valid pid, and no process has it. */
bool mt_process_has_exited(int64_t pid);

/* Clamps a figure to +/-2^46: beyond any real one, and small enough that sums of corrupt ones
 * cannot overflow. MT_ABSENT stays. */
int64_t mt_shared_number(int64_t value);

/* A seqlock, for an item too big to write atomically: 0 if it is empty, odd while it is written. */
typedef mt_word mt_version;

/* Takes the seqlock if it still equals `seen`. False if another writer holds it, unless that one
 * has held it for 10 seconds and so must be dead. */
bool mt_write_begin(mt_version *version, int64_t seen, apr_time_t now);
void mt_write_end(mt_version *version);

/* Copies the item. False if it is empty or being written. */
bool mt_read_whole(const mt_version *version, void *copy, const void *item, size_t size);

/* The same, with enough retries to outlast a write. */
bool mt_read_patiently(const mt_version *version, void *copy, const void *item, size_t size);

#endif
