#include "harness.h"

#include "base/process.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    const char *source = NULL;
    int64_t limit = mt_memory_limit_bytes(&source), pss = mt_process_pss_bytes(1);
    mt_process_size size = mt_process_size_of(1);
    assert(source && (limit > 0 || limit == MT_ABSENT));
    assert(pss >= 0 || pss == MT_ABSENT);
    assert(size.anon_bytes <= size.rss_bytes);
}
