#include "httpd/features/profiling.h"

#include "account/apply_policy.h"
#include "httpd/child.h"
#include "httpd/pools/strings.h"
#include "httpd/request.h"
#include "httpd/settings.h"

void mt_profiling_describe(const char *text, size_t length, bool shows_content,
                           char label[MT_LABEL_SIZE])
{
    mt_profile_table_describe(mt_shared->profile, text, length, shows_content, label);
}

static mt_string_mode string_mode(void)
{
    return !mt_global.counts_strings ? MT_IGNORE_STRINGS
           : mt_global.shows_strings ? MT_SHOW_STRINGS
                                     : MT_COUNT_STRINGS;
}

void mt_profiling_start(void)
{
    mt_profile_table *table = mt_shared->profile;
    if (mt_global.counts_strings) {
        /* The first child's secret serves them all. */
        for (size_t i = 0; i < MT_COUNT_OF(table->secret); i++) {
            int64_t none = 0, secret = 0;
            apr_generate_random_bytes((unsigned char *)&secret, sizeof secret);
            atomic_compare_exchange_strong(&table->secret[i], &none, secret);
        }
        mt_strings_bind();
    }
    MT_STORE(table->string_mode, string_mode());
}

static uint16_t reasons_for(const mt_request *request, bool is_on, bool is_cpu)
{
    const mt_header *header = mt_shared->header;
    bool is_demanded = request->progress.start < MT_LOAD(header->demand_until) &&
                       (MT_LOAD(header->demand_is_cpu) != 0) == is_cpu;
    return (is_on ? MT_PROFILE_ALWAYS : 0) | (is_demanded ? MT_PROFILE_DEMANDED : 0);
}

/* An internal redirect can start a profile, but neither changes nor ends one. */
static int follow_scope(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    if (!request || !mt_self.probes.rebinds) {
        return DECLINED;
    }
    const mt_profile_setting *setting = mt_scope_of(r)->profile;
    const mt_profile_orders *old = &request->account.orders.profile;
    uint16_t memory = reasons_for(request, setting && setting->is_on, false);
    uint16_t cpu = r->main ? 0 : reasons_for(request, mt_is_on(r, MT_PROFILE_CPU), true);
    if (MT_LIKELY(!(memory | cpu | old->epoch))) {
        return DECLINED;
    }
    mt_orders orders = request->account.orders;
    mt_profile_orders *new = &orders.profile;
    if (!r->prev || memory & ~old->memory_reasons & MT_PROFILE_ALWAYS) {
        new->memory_reasons = memory;
        new->interval = !memory ? 0 : setting ? setting->interval_bytes : MT_PROFILE_INTERVAL;
        new->min_peak_bytes = setting ? setting->min_peak_bytes : 0;
    }
    new->strings = (uint8_t)string_mode();
    new->cpu_reasons = cpu | (r->prev ? old->cpu_reasons : 0);
    new->epoch = old->epoch ? old->epoch : mt_profile_table_epoch(mt_shared->profile);
    mt_policy_apply(&request->account, &orders);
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
