#include "runtime/php.h"

#include <dlfcn.h>
#include <string.h>

#include <apr_tables.h>

#include "account/account.h"
#include "probe/rebind.h"

static void (*real_table_set)(apr_table_t *, const char *, const char *);
static size_t (*peak_usage)(bool counts_whole_chunks);

/* mod_php sets this note when the script has ended and before the engine forgets it. */
static void wrap_table_set(apr_table_t *table, const char *key, const char *value)
{
    mt_account *account = mt_thread.account;
    if (account && key && !strcmp(key, "mod_php_memory_usage")) {
        account->meter.interpreter_mapped = 0;
        mt_account_reach(account, mt_meter_held(&account->meter) + (int64_t)peak_usage(false));
    }
    real_table_set(table, key, value);
}

bool mt_php_bind(void)
{
    static const mt_binding note = {"apr_table_set", wrap_table_set, &real_table_set, MT_FROM_PHP};
    *(void **)&peak_usage = dlsym(RTLD_DEFAULT, "zend_memory_peak_usage");
    if (!peak_usage || mt_rebind_add(&note, 1)) {
        return false;
    }
    mt_rebind_set_caller(peak_usage, MT_FROM_PHP);
    return true;
}

void mt_php_mapped(const void *start, int64_t bytes)
{
    mt_account *account = mt_thread.account;
    if (account) {
        account->meter.interpreter_mapped += bytes;
        if (mt_meter_running_bytes(&account->meter) > account->meter.alarm_bytes) {
            mt_account_alarm(account);
        }
    }
    if (mt_thread_capture()) {
        mt_capture_script_mapping(mt_thread_capture(), bytes);
    }
}

void mt_php_unmapped(int64_t bytes)
{
    if (mt_thread.account) {
        mt_meter *meter = &mt_thread.account->meter;
        meter->interpreter_mapped = mt_max(meter->interpreter_mapped - bytes, 0);
    }
}
