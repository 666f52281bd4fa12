#include "harness.h"

#include "cli/input/snapshots.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_snapshot snapshot;
    if (!mt_snapshot_parse(pool, (mt_source_content){text, length}, &snapshot)) {
        merge_and_show(pool, &snapshot);
    }
}
