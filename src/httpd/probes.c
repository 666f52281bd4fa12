#include "httpd/probes.h"

#include <dlfcn.h>

#include <apr_strings.h>

#include "model/schema.h"
#include "base/process.h"
#include "httpd/pools/strings.h"
#include "httpd/pools/walk.h"
#include "httpd/pools/wrappers.h"
#include "probe/rebind.h"
#include "runtime/core.h"

/* Pools are bound before the core's functions, so that libapr is known as a caller (MT_FROM_APR).
 * Without that its blocks count as heap or mappings, which is right where its pools cannot be read.
 * Returns NULL, or the obstacle. */
static const char *bind_pools(apr_pool_t *pool)
{
    const char *function = mt_pools_bind();
    if (function) {
        return apr_psprintf(pool, "%s cannot be wrapped in this build of httpd", function);
    }
    if (!mt_has_own_slot(dlsym(RTLD_DEFAULT, "apr_palloc"), "apr_palloc")) {
        mt_strings_bind_to_charge();
    }
    return NULL;
}

mt_probe_status mt_probes_start(apr_pool_t *pool, bool intercept, const mt_account_events *events,
                                mt_word *pool_block_bytes)
{
    mt_probe_status result = {
        .states = {MT_PROBE_ON, MT_PROBE_PARTIAL, MT_PROBE_OFF, MT_PROBE_OFF}};
    apr_status_t status = mt_process_open();
    if (status) {
        result.states.process = MT_PROBE_OFF;
        mt_notice_add(
            pool, &result.notices, "process",
            apr_psprintf(pool,
                         "Process sizes are not measured: cannot read /proc/self/statm (%pm).",
                         &status));
    }
    if (!mt_pool_layout_holds()) {
        result.states.pools = MT_PROBE_OFF;
        mt_notice_add(
            pool, &result.notices, "pools",
            "Pools and peaks are not measured: this APR's pools have an unknown layout, as in "
            "a debug build.");
    }

    const char *obstacle = !intercept            ? "MemTrackIntercept is Off"
                           : result.states.pools ? bind_pools(pool)
                                                 : NULL;
    mt_core_state core = mt_core_start(&(mt_core_options){*events, pool_block_bytes, obstacle});
    result.has_unknown_interpreter = core.has_unknown_interpreter;
    if (core.obstacle) {
        mt_notice_add(pool, &result.notices, "heap",
                      apr_psprintf(pool,
                                   "Heap, peaks, pool calls and kept memory are not measured: %s.",
                                   core.obstacle));
        return result;
    }
    result.rebinds = true;
    result.states.heap = MT_PROBE_ON;
    result.states.php = core.has_php ? MT_PROBE_ON : MT_PROBE_OFF;
    if (core.notice) {
        mt_notice_add(pool, &result.notices, "scripts", core.notice);
    }
    if (result.states.pools && (result.states.pools = mt_pools_test()) == MT_PROBE_PARTIAL) {
        mt_notice_add(pool, &result.notices, "pools",
                      "This libapr's calls to itself cannot be seen (it is linked with "
                      "-Bsymbolic-functions). Request pools are measured in full. Pool calls, "
                      "connection bytes and bytes kept in long-lived pools leave out what APR's "
                      "tables, arrays and hashes take.");
    }
    return result;
}
