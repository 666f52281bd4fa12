#include "httpd/features/profiling.h"

#include "account/capture.h"
#include "httpd/child.h"
#include "httpd/settings.h"
#include "model/human.h"
#include "probe/stack.h"
#include "httpd/pools/strings.h"

static mt_profile_writer writer_for(const mt_capture *capture)
{
    return (mt_profile_writer){mt_shared->profile, capture->epoch};
}

static mt_origin locate(const mt_capture *capture, mt_memory_kind kind, int64_t size,
                        const char *tag)
{
    mt_profile_writer to = writer_for(capture);
    mt_stack stack;
    mt_stack_take(&stack);
    mt_origin origin = {.stack = mt_profile_store_stack(to, &stack),
                        .tag = tag ? mt_profile_store_name(to, tag) : 0,
                        .kind = kind,
                        .size_bits = __builtin_ctzll(mt_size_class(size))};
    if (capture->text) {
        size_t length = strnlen(capture->text, capture->text_limit);
        origin.string = mt_profile_store_string(to, capture->text, length, mt_global.shows_strings);
    }
    return origin;
}

void mt_profiling_start(void)
{
    mt_profile_table *table = mt_shared->profile;
    mt_captures_start(&(mt_capture_sink){locate, table->shares});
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
    progress->is_demanded = progress->start < MT_LOAD(mt_shared->header->demand_until);
    if ((progress->profile || progress->is_demanded) && mt_self.probes.rebinds) {
        mt_capture_begin(&account->capture, setting ? setting->interval_bytes : MT_PROFILE_INTERVAL,
                         mt_profile_table_epoch(mt_shared->profile));
    }
    else if (account->capture.interval && mt_enter()) {
        mt_profiling_end(request, NULL);
        mt_leave();
    }
}

static int follow_scope(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    const mt_profile_setting *setting = mt_scope_of(r)->profile;
    /* An internal redirect can start a profile, but does not change one. */
    if (request && (!r->prev || (setting && setting->is_on && !request->progress.profile))) {
        follow(request, setting);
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

typedef struct {
    mt_profile_writer to;
    const mt_route_key *key;
    uint32_t route; /* stored with the first sample, since most requests have none */
} publisher;

static mt_site_id publish(const mt_estimate *estimate, void *context)
{
    publisher *self = context;
    self->route = self->route ? self->route : mt_profile_store_route(self->to, self->key);
    return mt_profile_store_sample(self->to, &(mt_stored_site){estimate->origin, self->route},
                                   estimate->count, estimate->bytes);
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

MT_HOT void mt_profiling_end(mt_request *request, const mt_route_key *key)
{
    mt_capture *capture = &request->account.capture;
    if (!capture->interval) {
        return;
    }
    bool is_kept = key && is_wanted(request, key);
    if (is_kept) {
        mt_profile_table_cover(mt_shared->profile, request->record.time, capture->interval);
    }
    mt_capture_end(capture, is_kept ? publish : NULL, &(publisher){writer_for(capture), key, 0});
}
