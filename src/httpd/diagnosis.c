#include "httpd/diagnosis.h"

#include "httpd/child.h"
#include "httpd/features/cpu_profiling.h"
#include "httpd/features/profiling.h"
#include "httpd/messages.h"
#include "store/suspects.h"

MT_HOT void mt_diagnosis_order(mt_request *request, const request_rec *r)
{
    const mt_scope *scope = request->progress.scope = mt_scope_of(r);
    mt_orders orders = {.profile_interval = request->account.orders.profile_interval};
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

void mt_diagnosis_found(const mt_evidence *evidence)
{
    mt_send(MT_MESSAGE_EVIDENCE, evidence, mt_evidence_size(evidence));
}

static const mt_route_key *key_of(const mt_request *request, const mt_placing *place)
{
    static const mt_route_key other = {MT_ANY, MT_ANY, MT_ANY, MT_ROUTE_OTHER};
    return place->id.row == MT_OTHER_ROW ? &other : &request->record.key;
}

static MT_APART void end_following(mt_request *request, const mt_placing *place)
{
    const mt_meter *meter = &request->account.meter;
    mt_outcome outcome = {.peak_bytes = mt_max(mt_meter_peak(meter), meter->programs.peak_bytes)};
    mt_profile_publisher publisher;
    if (place) {
        outcome.route = place->id.row == MT_OTHER_ROW ? 0 : mt_row_number(place->id);
        mt_profiling_end(request, key_of(request, place), &publisher, &outcome);
    }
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
    if (MT_UNLIKELY(request->account.cpu_reason)) {
        mt_cpu_profiling_end(request, place ? key_of(request, place) : NULL);
    }
}
