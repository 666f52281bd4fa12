/* PHP frees everything before its handler returns, and the figure in mod_php's own note includes
 * chunks cached from earlier scripts, so the peak is asked of the engine instead. */
#ifdef HAVE_PHP
#include <php_version.h>
#endif
#include <string.h>

#include "probe/rebind.h"
#include "runtime/php_frames.h"
#include "runtime/runtime.h"

static void (*real_table_set)(void *, const char *, const char *);
static size_t (*peak_usage)(bool counts_whole_chunks);

/* mod_php sets this note when the script has ended and before the engine forgets it. */
static void wrap_table_set(void *table, const char *key, const char *value)
{
    mt_account *account = mt_thread.account;
    if (account && key && !strcmp(key, "mod_php_memory_usage")) {
        account->meter.interpreter_mapped = 0;
        mt_account_reach(account, mt_meter_held(&account->meter) + (int64_t)peak_usage(false));
    }
    real_table_set(table, key, value);
}

static void bind(void)
{
    static const mt_binding note = {"apr_table_set", wrap_table_set, &real_table_set, MT_FROM_PHP};
    *(void **)&peak_usage = dlsym(RTLD_DEFAULT, "zend_memory_peak_usage");
    mt_rebind_add(&note, 1);
    mt_rebind_set_caller(peak_usage, MT_FROM_PHP);
}

const mt_runtime mt_php = {
    .name = "PHP",
    .symbol = "zend_memory_peak_usage",
    .bind = bind,
#ifdef HAVE_PHP
    .version = MT_VERSION(PHP_MAJOR_VERSION, PHP_MINOR_VERSION),
    .start = mt_php_frames_start,
#endif
};
