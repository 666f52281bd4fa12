#include "httpd/probes.h"

#include <dlfcn.h>

#include <apr_strings.h>

#include "model/schema.h"
#include "probe/heap.h"
#include "probe/mappings.h"
#include "probe/objects.h"
#include "runtime/php.h"
#include "httpd/pools/walk.h"
#include "httpd/pools/wrappers.h"
#include "base/process.h"
#include "runtime/python.h"
#include "probe/rebind.h"
#include "httpd/pools/strings.h"

/* Returns NULL, or why calls cannot be watched. */
static const char *intercept_calls(mt_probe_report *report, apr_pool_t *pool, mt_word *block_bytes)
{
    if (!MT_CAN_REBIND) {
        return "functions can be rebound only on x86-64 and aarch64";
    }
    /* Pools come first, to name libapr: otherwise its blocks count as heap or mappings, which is
     * right where its pools cannot be read. */
    const char *obstacle = report->states.pools ? mt_pools_bind() : NULL;
    obstacle = obstacle ? obstacle : mt_heap_bind();
    obstacle = obstacle ? obstacle : mt_mappings_bind(block_bytes);
    if (obstacle) {
        return apr_psprintf(pool, "%s cannot be wrapped in this build of httpd", obstacle);
    }
    if (report->states.pools && !mt_has_own_slot(dlsym(RTLD_DEFAULT, "apr_palloc"), "apr_palloc")) {
        mt_strings_bind_to_charge();
    }
    bool has_php = mt_php_bind();
    apr_status_t status = mt_rebind();
    if (status) {
        return apr_psprintf(pool, "mprotect was refused (%pm)", &status);
    }
    if (!mt_heap_works()) {
        return "this libc's allocations cannot be seen";
    }
    report->states.php = has_php ? MT_PROBE_ON : MT_PROBE_OFF;
    mt_python_hook();
    return NULL;
}

mt_probe_report mt_probes_start(apr_pool_t *pool, bool intercept, const mt_account_events *events,
                                mt_word *pool_block_bytes)
{
    mt_probe_report report = {{MT_PROBE_ON, MT_PROBE_PARTIAL, MT_PROBE_OFF, MT_PROBE_OFF}, 0, NULL};
    apr_status_t status = mt_process_open();
    if (status) {
        report.states.process = MT_PROBE_OFF;
        mt_notice_add(
            pool, &report.notices, "process",
            apr_psprintf(pool,
                         "Process sizes are not measured: cannot read /proc/self/statm (%pm).",
                         &status));
    }
    if (!mt_pool_layout_holds()) {
        report.states.pools = MT_PROBE_OFF;
        mt_notice_add(
            pool, &report.notices, "pools",
            "Pools and peaks are not measured: this APR's pools have an unknown layout, as in "
            "a debug build.");
    }

    bool knows_forks = mt_accounts_start(events);
    const char *reason = !intercept     ? "MemTrackIntercept is Off"
                         : !knows_forks ? "the kernel lacks MADV_WIPEONFORK (Linux 4.14)"
                                        : intercept_calls(&report, pool, pool_block_bytes);
    if (reason) {
        mt_notice_add(pool, &report.notices, "heap",
                      apr_psprintf(pool,
                                   "Heap, peaks, pool calls and kept memory are not measured: %s.",
                                   reason));
        return report;
    }
    report.rebinds = true;
    report.states.heap = MT_PROBE_ON;
    if (report.states.pools && (report.states.pools = mt_pools_test()) == MT_PROBE_PARTIAL) {
        mt_notice_add(pool, &report.notices, "pools",
                      "This libapr's calls to itself cannot be seen (it is linked with "
                      "-Bsymbolic-functions). Request pools are measured in full. Pool calls, "
                      "connection bytes and bytes kept in long-lived pools leave out what APR's "
                      "tables, arrays and hashes take.");
    }
    return report;
}
