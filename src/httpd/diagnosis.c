#include "httpd/diagnosis.h"

#include "account/follow.h"
#include "httpd/child.h"
#include "httpd/messages.h"
#include "store/suspects.h"

MT_HOT void mt_diagnosis_order(mt_request *request, const request_rec *r)
{
    const mt_scope *scope = request->progress.scope = mt_scope_of(r);
    mt_orders orders = {.profile = request->account.orders.profile};
    if (scope->switches[MT_DIAGNOSE] != MT_OFF && scope->switches[MT_TRACK] != MT_OFF) {
        orders.greedy_bytes = mt_greedy_bytes(scope);
        if (MT_UNLIKELY(mt_has_suspects(mt_shared))) {
            mt_suspects_find_orders(
                mt_shared, MT_IN_HTTPD,
                ap_get_module_config(r->server->module_config, &memtrack_module), &request->record,
                request->progress.start, &orders);
        }
    }
    mt_follow(&request->account, &orders);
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

static MT_APART void end_following(mt_request *request, const mt_placing *place)
{
    const mt_meter *meter = &request->account.meter;
    mt_outcome outcome = {.peak_bytes = mt_max(mt_meter_peak(meter), meter->programs.peak_bytes)};
    outcome.is_dropped = !place;
    outcome.route = place && place->id.row != MT_OTHER_ROW ? mt_row_number(place->id) : 0;
    mt_follow_end(&request->account, &outcome);
}

MT_HOT void mt_diagnosis_end(mt_request *request, const mt_placing *place)
{
    if (place && request->account.orders.greedy_bytes) {
        mt_suspects_note(mt_shared, place, &request->record);
    }
    if (MT_UNLIKELY(mt_is_followed(&request->account))) {
        end_following(request, place);
    }
}
