#include "harness.h"

#include "format/snapshot_read.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_snapshot snapshot;
    if (!mt_json_read(pool, text, length, &snapshot)) {
        merge_and_show(pool, &snapshot);
    }
}
