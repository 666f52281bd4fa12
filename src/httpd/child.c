#include "httpd/child.h"

#include <stdlib.h>
#include <unistd.h>

#include <http_main.h>

#include "httpd/directives.h"
#include "httpd/logs.h"
#include "httpd/features/profiling.h"
#include "base/process.h"
#include "probe/rebind.h"

static const apr_interval_time_t SIZE_STAYS_RECENT = 10000;

mt_child_state mt_self;

static struct {
    mt_word time, rss_bytes, anon_bytes, vsize_bytes;
} last_size;

mt_process_size mt_child_read_size(apr_time_t now)
{
    mt_process_size size = mt_process_own_size();
    MT_STORE(last_size.rss_bytes, size.rss_bytes);
    MT_STORE(last_size.anon_bytes, size.anon_bytes);
    MT_STORE(last_size.vsize_bytes, size.vsize_bytes);
    MT_STORE(last_size.time, now);
    mt_child_set_size(mt_self.slot, size);
    MT_STORE(mt_self.slot->ledger_interval_bytes, MT_LOAD(mt_the_ledger.interval));
    return size;
}

MT_HOT bool mt_child_recent_size(apr_time_t now, mt_process_size *size)
{
    *size = (mt_process_size){MT_LOAD(last_size.rss_bytes), MT_LOAD(last_size.anon_bytes),
                              MT_LOAD(last_size.vsize_bytes)};
    /* Without the heap probe, nothing tells which requests could have moved it. */
    return mt_self.probes.states.heap && llabs(now - MT_LOAD(last_size.time)) < SIZE_STAYS_RECENT;
}

void mt_child_follow_loads(void)
{
    apr_status_t status = mt_self.probes.rebinds && !mt_self.is_exiting ? mt_rebind() : APR_SUCCESS;
    if (status && mt_segment_is_first(mt_shared, MT_ONCE_REBIND, mt_self.generation)) {
        ap_log_error(APLOG_MARK, APLOG_WARNING, status, ap_server_conf,
                     "cannot rebind a library that was loaded late, so its memory is not seen");
    }
}

/* On prefork this can run in a signal handler, on top of any of our own code. */
static apr_status_t exit_in_order(void *unused)
{
    mt_self.is_exiting = true;
    if (getpid() == mt_self.pid) {
        MT_STORE(mt_self.slot->is_exiting, true);
    }
    if (mt_enter()) {
        mt_logs_flush();
        mt_leave();
    }
    return APR_SUCCESS;
}

static void explain_probes(server_rec *s)
{
    if (mt_self.probes.notices &&
        mt_segment_is_first(mt_shared, MT_ONCE_PROBES, mt_self.generation)) {
        MT_EACH (const mt_notice, notice, mt_self.probes.notices) {
            ap_log_error(APLOG_MARK, APLOG_NOTICE, 0, s, "%s", notice->text);
        }
    }
}

void mt_child_start(apr_pool_t *pchild, server_rec *s)
{
    static const mt_account_events events = {mt_request_grew, mt_requests_close_ended};
    if (!mt_shared) {
        return;
    }
    mt_self.pid = getpid();
    mt_self.generation = mt_mpm_number(AP_MPMQ_GENERATION);
    mt_child_slot *slot = mt_child_claim(&mt_shared->children, mt_self.pid);
    size_t slot_size = mt_child_slot_size(mt_shared->children.running_count);
    if (!slot && (slot = aligned_alloc(_Alignof(mt_child_slot), slot_size))) {
        memset(slot, 0, slot_size);
    }
    mt_self.kept_routes =
        slot ? mt_kept_routes_create(&mt_the_ledger, mt_shared->table.max_routes + 1, slot->shares)
             : NULL;
    if (!mt_self.kept_routes) {
        return;
    }
    mt_self.slot = slot;
    mt_owner_set_mirror(&mt_background, slot->background);
    mt_profiling_start();
    /* Requests are still closed while pchild goes, so what they need comes from its parent. */
    mt_self.probes =
        mt_probes_start(s->process->pool, mt_global.intercept, &events, &slot->pool_block_bytes);
    explain_probes(s);
    apr_pool_pre_cleanup_register(pchild, NULL, exit_in_order);

    MT_STORE(slot->generation, mt_self.generation);
    MT_STORE(slot->has_ledger, mt_self.probes.states.heap != MT_PROBE_OFF);
    MT_STORE(slot->birth_bytes, mt_child_read_size(0).anon_bytes);
    atomic_store(&slot->since, apr_time_sec(apr_time_now()));
}
