#include "store/cpu_times.h"

mt_cpu_share mt_cpu_share_of(const mt_segment *segment, const mt_cpu_time *time)
{
    mt_profile_writer to = {segment->profile, mt_profile_table_epoch(segment->profile)};
    mt_origin origin = {.stack = mt_profile_store_stack(to, &time->stack),
                        .kind = time->is_gc != 0};
    return (mt_cpu_share){to.epoch, origin, time->micros};
}

bool mt_cpu_is_wanted(const mt_segment *segment, mt_cpu_reason reason, const mt_route_key *key)
{
    uint64_t route = (uint64_t)MT_LOAD(segment->header->demand_route);
    return reason == MT_CPU_ALWAYS || !route || route == mt_route_key_id(key);
}

void mt_cpu_share_add(const mt_segment *segment, const mt_cpu_share *share, const mt_route_key *key,
                      apr_time_t now)
{
    mt_profile_writer to = {segment->profile, share->epoch};
    mt_stored_site site = {share->origin, mt_profile_store_route(to, key)};
    mt_profile_store_cpu(to, &site, share->micros, now);
}
