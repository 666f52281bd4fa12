#include "harness.h"

#include "format/folded.h"
#include "html/flame.h"
#include "format/pprof.h"
#include "model/profile_groups.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    mt_profile *profile = mt_profile_make(pool);
    if (mt_pprof_read(profile, text, length)) {
        return;
    }
    for (mt_facet facet = 0; facet < MT_FACET_COUNT; facet++) {
        mt_profile_groups(profile, &(mt_breakdown){1, {facet}}, MT_RETAINED_BYTES);
    }
    mt_output out = discarding_output(pool);
    mt_flame_write(&out, profile, MT_ALLOCATED_BYTES);
    mt_folded_write(&out, profile, MT_RETAINED_BYTES);
    mt_pprof_write(&out, profile);
}
