#include "harness.h"

#include "base/limits.h"
#include "base/process.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_cgroup groups[MT_MOST_CGROUPS];
    for (int i = mt_cgroups_of(0, groups) - 1; i >= 0; i--) {
        assert(groups[i].bytes > 0);
        mt_cgroup_used_bytes(&groups[i]);
    }
    mt_machine_used_bytes();
    mt_process_past_of(1);
    int64_t pss = mt_process_pss_bytes(1);
    mt_process_size size = mt_process_size_of(1);
    assert(pss >= 0 || pss == MT_ABSENT);
    assert(size.anon_bytes <= size.rss_bytes);
}
