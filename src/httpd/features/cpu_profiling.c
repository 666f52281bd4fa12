#include "httpd/features/cpu_profiling.h"

#include "httpd/child.h"
#include "probe/cpu.h"
#include "store/cpu_times.h"

static mt_cpu_reason reason_for(const mt_request *request, const request_rec *r)
{
    const mt_header *header = mt_shared->header;
    if (mt_is_on(r, MT_PROFILE_CPU)) {
        return MT_CPU_ALWAYS;
    }
    return request->progress.start < MT_LOAD(header->demand_until) && MT_LOAD(header->demand_is_cpu)
               ? MT_CPU_DEMANDED
               : MT_CPU_UNWANTED;
}

void mt_cpu_profiling_follow(mt_request *request, const request_rec *r)
{
    mt_cpu_reason reason = mt_self.probes.rebinds ? reason_for(request, r) : MT_CPU_UNWANTED;
    if (reason) {
        mt_cpu_begin(&request->account, reason);
    }
    /* An internal redirect can start a profile, but does not end one. */
    else if (request->account.cpu_reason && !r->prev && mt_enter()) {
        mt_cpu_end(&request->account, NULL, NULL);
        mt_leave();
    }
}

typedef struct {
    const mt_route_key *key;
    apr_time_t now;
} ending;

static void publish(mt_cpu_time *time, void *context)
{
    const ending *request = context;
    mt_cpu_share share = mt_cpu_share_of(mt_shared, time);
    mt_cpu_share_add(mt_shared, &share, request->key, request->now);
}

void mt_cpu_profiling_end(mt_request *request, const mt_route_key *key)
{
    bool is_wanted = key && mt_cpu_is_wanted(mt_shared, request->account.cpu_reason, key);
    mt_cpu_end(&request->account, is_wanted ? publish : NULL, &(ending){key, request->record.time});
}
