#include "httpd/child_start.h"

#include <stdlib.h>
#include <unistd.h>

#include "httpd/application_names.h"
#include "httpd/wsgi_loading.h"
#include "httpd/backends/departures.h"
#include "httpd/backends/socket.h"
#include "httpd/child.h"
#include "httpd/diagnosis.h"
#include "httpd/features/perl_clones.h"
#include "httpd/features/profiling.h"
#include "httpd/life.h"
#include "httpd/retiring.h"

/* On prefork this can run in a signal handler, on top of any of our own code. A signal that ends a
 * request is a death, unless the parent knows that it sent it. */
static apr_status_t exit_in_order(void *unused)
{
    mt_self.is_exiting = true;
    if (getpid() == mt_self.pid && !mt_request_cut_short()) {
        MT_STORE(mt_self.slot->is_exiting, true);
    }
    return APR_SUCCESS;
}

/* mod_perl's child_terminate calls exit once its request has been answered. An exit in the middle
 * of a request, as when Perl runs out of memory, is a death. */
static void exit_after_request(void)
{
    if (getpid() == mt_self.pid && !mt_self.is_exiting && mt_request_close_answered()) {
        exit_in_order(NULL);
    }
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
    static const mt_account_events events = {.grew = mt_request_grew,
                                             .pool_gone = mt_requests_close_ended,
                                             .sampled = mt_diagnosis_sampled,
                                             .inspected = mt_diagnosis_inspected,
                                             .describe = mt_profiling_describe};
    mt_agents_socket_close();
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
        slot
            ? mt_kept_routes_create(&mt_the_ledger, mt_shared->table.max_routes + 1, slot->balances)
            : NULL;
    if (!mt_self.kept_routes) {
        return;
    }
    mt_self.slot = slot;
    mt_owner_set_mirror(&mt_background, slot->background);
    mt_profiling_start();
    mt_retiring_start();
    mt_perl_clones_bind();
    mt_departures_bind();
    /* Requests are still closed while pchild goes, so what they need comes from its parent. */
    mt_self.probes =
        mt_probes_start(s->process->pool, mt_global.intercept, &events, &slot->pool_block_bytes);
    if (mt_self.probes.states.heap) {
        mt_application_names_start();
        mt_wsgi_loading_bind();
    }
    explain_probes(s);
    apr_pool_pre_cleanup_register(pchild, NULL, exit_in_order);
    (void)atexit(exit_after_request);

    MT_STORE(slot->generation, mt_self.generation);
    MT_STORE(slot->has_ledger, mt_self.probes.states.heap != MT_PROBE_OFF);
    MT_STORE(slot->birth_bytes, mt_child_read_size(0).anon_bytes);
    atomic_store(&slot->since, apr_time_sec(apr_time_now()));
}
