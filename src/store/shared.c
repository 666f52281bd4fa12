#include "store/shared.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

static const apr_time_t ABANDONED_AFTER = 10 * APR_USEC_PER_SEC; /* a write takes microseconds */

void mt_clean_text(char *text, size_t size)
{
    text[size - 1] = '\0';
    for (; *text; text++) {
        *text = (char)(*text < ' ' || *text > '~' ? '?' : *text);
    }
}

const char *mt_shared_text(apr_pool_t *pool, const char *text, size_t size)
{
    /* Not apr_pstrmemdup, whose declaration tells the compiler a size that lacks the last byte. */
    char *copy = apr_pstrndup(pool, text, size - 1);
    mt_clean_text(copy, strlen(copy) + 1);
    return copy;
}

bool mt_process_has_exited(int64_t pid)
{
    return pid > 0 && pid <= INT_MAX && kill((pid_t)pid, 0) && errno == ESRCH;
}

int64_t mt_shared_number(int64_t value)
{
    const int64_t bound = (int64_t)1 << 46; /* 64 TiB, or two million years */
    return value == MT_ABSENT ? value : mt_max(-bound, mt_min(value, bound));
}

/* version = 2 * (the time at which its write began) + (1 while writing). The time shows an
 * abandoned write. It is bumped if need be, so that two writes in a row never have one version. */
bool mt_write_begin(mt_version *version, int64_t seen, apr_time_t now)
{
    if (seen & 1 && llabs(seen / 2 - now) < ABANDONED_AFTER) {
        return false;
    }
    int64_t next = (seen / 2 == now + 1 || seen / 2 == now ? seen / 2 + 1 : now) * 2 + 1;
    if (!atomic_compare_exchange_strong(version, &seen, next)) {
        return false;
    }
    /* No reader may see a byte of the new item together with the old version. */
    atomic_thread_fence(memory_order_release);
    return true;
}

void mt_write_end(mt_version *version)
{
    atomic_fetch_and(version, ~(int64_t)1);
}

bool mt_read_whole(const mt_version *version, void *copy, const void *item, size_t size)
{
    int64_t before = atomic_load(version);
    if (!before || before & 1) {
        return false;
    }
    memcpy(copy, item, size);
    atomic_thread_fence(memory_order_acquire);
    return MT_LOAD(*version) == before;
}

bool mt_read_patiently(const mt_version *version, void *copy, const void *item, size_t size)
{
    enum { TRIES = 100 }; /* a write takes a few microseconds */
    for (int i = 0; i < TRIES && MT_LOAD(*version); i++) {
        if (mt_read_whole(version, copy, item, size)) {
            return true;
        }
    }
    return false;
}
