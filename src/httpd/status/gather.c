#include "httpd/status/gather.h"

#include "httpd/child.h"

#include <http_main.h>

#include "httpd/backends/socket.h"
#include "httpd/backends/tickets.h"
#include "httpd/logs.h"
#include "httpd/state.h"
#include "httpd/status/limits.h"
#include "httpd/retiring.h"
#include "model/schema.h"
#include "model/findings/conclude.h"
#include "base/process.h"
#include "store/read.h"

/* The parent looks only every ten seconds. */
static void refresh_children(const mt_children *children)
{
    for (int i = 0; i < children->count; i++) {
        mt_child_slot *slot = mt_child_at(children, i);
        mt_child_refresh(slot, mt_child_serving_pid(slot));
    }
}

/* Their stacks are among the unseen bytes. */
static void count_threads(mt_list *children)
{
    enum { NOTABLE_BYTES = 8 << 20 };
    MT_EACH (mt_child, child, children) {
        char text[MT_PROC_TEXT_SIZE];
        if (child->unseen_bytes >= NOTABLE_BYTES &&
            mt_proc_read((pid_t)child->pid, "status", text)) {
            child->threads = mt_max(mt_number_after(text, "\nThreads:", 1), 0);
        }
    }
}

static void describe_server(mt_server *server, apr_pool_t *pool)
{
    server->host = ap_get_module_config(ap_server_conf->module_config, &memtrack_module);
    server->version = VERSION; /* httpd's headers redefine PACKAGE_VERSION */
    ap_version_t version;
    ap_get_server_revision(&version);
    server->httpd = apr_psprintf(pool, "%d.%d.%d", version.major, version.minor, version.patch);
    server->mpm = ap_show_mpm();
    server->generation = mt_self.generation;
    MT_EACH (const mt_notice, notice, mt_self.probes.notices) {
        mt_notice_add(pool, &server->notices, notice->subject, notice->text);
    }
    if (MT_LOAD(mt_shared->children.deaths->unslotted)) {
        mt_notice_add(pool, &server->notices, "children",
                      "Some children found no free slot. Their "
                      "requests are counted, but their sizes and what they keep are not shown.");
    }
    if (MT_LOAD(mt_shared->header->is_ledger_contradicted)) {
        mt_notice_add(pool, &server->notices, "heap",
                      "Some memory is freed where the probes cannot see it. A route seemed to keep "
                      "more than its worker had, so its figure was cut to what that gained.");
    }
    mt_retiring_add_notices(&server->notices, pool);
    mt_logs_add_notices(&server->notices, pool);
    mt_agents_socket_add_notices(&server->notices, pool);
}

void mt_gather(mt_snapshot *snapshot, mt_extent_of_time extent, apr_pool_t *pool)
{
    refresh_children(&mt_shared->children);
    mt_workers_refresh(mt_shared->backends);
    mt_tickets_count_overdue();
    mt_segment_read(mt_shared, extent, &mt_self.probes.states, apr_time_now(), snapshot, pool);
    count_threads(snapshot->children);
    describe_server(&snapshot->server, pool);
    mt_agents_socket_explain(snapshot->backends, pool);
    mt_state_recall(snapshot, pool);
    snapshot->parent.pid = mt_parent_pid;
    snapshot->parent.anon_bytes = mt_process_size_of(mt_parent_pid).anon_bytes;
    if (snapshot->parent.anon_bytes == MT_ABSENT && snapshot->server.probes.process) {
        mt_notice_add(pool, &snapshot->server.notices, "process",
                      "The parent is hidden from its children, as by systemd's ProtectProc or "
                      "/proc's hidepid. So its size is known only at each reload.");
    }
    mt_sizing *sizing = &snapshot->sizing;
    mt_gather_limits(snapshot, pool);
    sizing->threads_per_child = mt_max(mt_mpm_number(AP_MPMQ_MAX_THREADS), 1);
    sizing->max_request_workers = sizing->threads_per_child * mt_mpm_number(AP_MPMQ_MAX_DAEMONS);
    mt_snapshot_conclude(snapshot, pool);
}
