#include "httpd/features/profiling.h"

#include "account/retained.h"
#include "httpd/child.h"
#include "httpd/features/cpu_profiling.h"
#include "httpd/settings.h"
#include "httpd/pools/strings.h"

static mt_profile_writer writer_for(const mt_request *request)
{
    return (mt_profile_writer){mt_shared->profile, request->progress.profile_epoch};
}

void mt_profiling_label(const mt_account *account, const char *tag, mt_origin *origin)
{
    const mt_capture *capture = &account->capture;
    mt_profile_writer to = writer_for((const mt_request *)account);
    origin->tag = tag ? mt_profile_store_name(to, tag) : 0;
    if (capture->text) {
        size_t length = strnlen(capture->text, capture->text_limit);
        origin->string =
            mt_profile_store_string(to, capture->text, length, mt_global.shows_strings);
    }
}

void mt_profiling_start(void)
{
    mt_profile_table *table = mt_shared->profile;
    mt_retained_start(table->shares);
    if (mt_global.counts_strings) {
        /* The first child's secret serves them all. */
        for (size_t i = 0; i < MT_COUNT_OF(table->secret); i++) {
            int64_t none = 0, secret = 0;
            apr_generate_random_bytes((unsigned char *)&secret, sizeof secret);
            atomic_compare_exchange_strong(&table->secret[i], &none, secret);
        }
        mt_strings_bind();
    }
}

static void follow(mt_request *request, const mt_profile_setting *setting)
{
    mt_progress *progress = &request->progress;
    mt_account *account = &request->account;
    progress->profile = setting && setting->is_on ? setting : NULL;
    progress->is_demanded = progress->start < MT_LOAD(mt_shared->header->demand_until) &&
                            !MT_LOAD(mt_shared->header->demand_is_cpu);
    mt_orders orders = account->orders;
    orders.profile_interval = 0;
    if ((progress->profile || progress->is_demanded) && mt_self.probes.rebinds) {
        orders.profile_interval = setting ? setting->interval_bytes : MT_PROFILE_INTERVAL;
        if (!progress->profile_epoch) {
            progress->profile_epoch = mt_profile_table_epoch(mt_shared->profile);
        }
    }
    mt_follow(account, &orders);
}

static int follow_scope(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    const mt_profile_setting *setting = mt_scope_of(r)->profile;
    /* An internal redirect can start a profile, but does not change one. */
    if (request && (!r->prev || (setting && setting->is_on && !request->progress.profile))) {
        follow(request, setting);
    }
    if (request && !r->main) {
        mt_cpu_profiling_follow(request, r);
    }
    return DECLINED;
}

static int begin(request_rec *r)
{
    return r->prev ? DECLINED : follow_scope(r);
}

void mt_profiling_register(void)
{
    ap_hook_post_read_request(begin, NULL, NULL, MT_BEFORE_ALL + 1);
    ap_hook_header_parser(follow_scope, NULL, NULL, MT_BEFORE_ALL);
}

static mt_site_id publish(const mt_estimate *estimate, const mt_stack *stack, void *context)
{
    mt_profile_publisher *self = context;
    /* The route is stored with the first sample, since most requests have none. */
    self->route = self->route ? self->route : mt_profile_store_route(self->to, self->key);
    mt_stored_site site = {estimate->origin, self->route};
    site.origin.stack = mt_profile_store_stack(self->to, stack);
    return mt_profile_store_sample(self->to, &site, estimate->count, estimate->bytes,
                                   estimate->at_peak_bytes);
}

static bool is_wanted(const mt_request *request, const mt_route_key *key)
{
    const mt_progress *progress = &request->progress;
    if (progress->profile &&
        mt_meter_peak(&request->account.meter) >= progress->profile->min_peak_bytes) {
        return true;
    }
    uint64_t route = (uint64_t)MT_LOAD(mt_shared->header->demand_route);
    return progress->is_demanded && (!route || route == mt_route_key_id(key));
}

void mt_profiling_end(const mt_request *request, const mt_route_key *key,
                      mt_profile_publisher *publisher, mt_outcome *outcome)
{
    int64_t interval = request->account.orders.profile_interval;
    if (interval && is_wanted(request, key)) {
        mt_profile_table_cover(mt_shared->profile, request->record.time, interval);
        *publisher = (mt_profile_publisher){writer_for(request), key, 0};
        outcome->publish = publish;
        outcome->context = publisher;
    }
}
