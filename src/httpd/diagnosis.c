#include "httpd/diagnosis.h"

#include "account/apply_policy.h"
#include "httpd/child.h"
#include "httpd/messages.h"
#include "store/suspects.h"

MT_HOT void mt_diagnosis_order(mt_request *request, const request_rec *r)
{
    const mt_scope *scope = request->progress.scope = mt_scope_of(r);
    mt_orders orders = {.lacks_inspections = true, .profile = request->account.orders.profile};
    if (scope->switches[MT_DIAGNOSE] != MT_OFF && scope->switches[MT_TRACK] != MT_OFF) {
        orders.greedy_bytes = mt_greedy_bytes(scope);
        mt_inspected_pool *pool = &mt_shared->inspections->pools[MT_HTTPD_POOL];
        orders.lacks_inspections = mt_pool_inspections_fail(pool);
        orders.inspection =
            mt_inspection_order(&mt_shared->header->inspection_turn, pool, request->progress.start);
        if (MT_UNLIKELY(mt_has_suspects(mt_shared))) {
            mt_suspects_find_orders(
                mt_shared, MT_IN_HTTPD,
                ap_get_module_config(r->server->module_config, &memtrack_module), &request->record,
                request->progress.start, &orders);
        }
    }
    mt_policy_apply(&request->account, &orders);
}

/* A profile takes far more samples than the ring could, and needs no collector to store them. */
void mt_diagnosis_sampled(const mt_sample *sample)
{
    if (sample->kind < MT_CULPRIT_KINDS) {
        mt_send(MT_MESSAGE_SAMPLE, sample, mt_sample_size(sample));
    }
    else {
        mt_segment_profile(mt_shared, sample, mt_self.pid, apr_time_now());
    }
}

void mt_diagnosis_inspected(const mt_inspection_part *part)
{
    mt_send(MT_MESSAGE_INSPECTION, part, mt_inspection_part_size(part));
}
