#include "httpd/retiring.h"

#include <signal.h>
#include <unistd.h>

#include <mpm_common.h>

#include "httpd/child.h"
#include "httpd/settings.h"
#include "model/schema.h"
#include "probe/rebind.h"

static struct {
    mt_retiree retiree;
    mt_word requests_left; /* after this many, every busy connection has been told to close */
    _Atomic bool is_watching, is_stopping, has_stopped;
    bool is_threaded;
    pid_t pid;
    pthread_t main_thread;
    int (*check_pod)(ap_pod_t *);
} self;

/* A threaded child's main thread waits here for its parent's orders, on a pipe that all children
 * share. It has no signal for a graceful stop, and the other ways to one make the parent count it
 * as failed, which can shut the server down. So this gives the order in the parent's place. */
static int check_pod(ap_pod_t *pod)
{
    self.is_watching = true;
    int order = self.is_stopping ? AP_MPM_PODX_NORESTART : self.check_pod(pod);
    if (order == AP_MPM_PODX_NORESTART && self.is_stopping) {
        order = AP_MPM_PODX_GRACEFUL;
    }
    self.has_stopped = order != AP_MPM_PODX_NORESTART;
    return order;
}

void mt_retiring_start(void)
{
    static const mt_binding binding = {"ap_mpm_podx_check", check_pod, &self.check_pod,
                                       MT_FROM_ORDINARY};
    self.pid = getpid();
    self.main_thread = pthread_self();
    self.is_threaded = mt_mpm_number(AP_MPMQ_IS_THREADED) != AP_MPMQ_NOT_SUPPORTED;
    if (mt_global.retire_bytes && self.is_threaded) {
        mt_rebind_add(&binding, 1);
    }
}

static bool can_retire(void)
{
    return !self.is_threaded || self.is_watching;
}

/* To the main thread, SIGTERM only interrupts its wait on the pipe, and the MPM's own listener uses
 * it for that. It can arrive just before the wait begins, so this is repeated until the order has
 * been given. */
static void stop(void)
{
    if (!self.is_threaded && !atomic_exchange(&self.is_stopping, true)) {
        pthread_kill(self.main_thread, AP_SIG_GRACEFUL);
    }
    else if (self.is_threaded && !self.has_stopped) {
        self.is_stopping = true;
        /* NOLINTNEXTLINE(bugprone-bad-signal-to-kill-thread,cert-pos44-c): the MPM handles it */
        pthread_kill(self.main_thread, SIGTERM);
    }
}

static int64_t living_children(void)
{
    int64_t count = 0;
    for (int i = 0; i < mt_shared->children.count; i++) {
        count += MT_LOAD(mt_child_at(&mt_shared->children, i)->since) != 0;
    }
    return count;
}

void mt_retiring_check(const mt_record *record)
{
    mt_retirements *group = &mt_shared->header->retirements;
    mt_worker_size size = {mt_global.retire_bytes,
                           mt_subtract(record->size.anon_bytes, MT_LOAD(mt_self.slot->birth_bytes)),
                           MT_LOAD(mt_self.slot->requests)};
    /* mpm-itk serves each connection in a process of its own, which ends anyway. */
    if (mt_self.is_retiring || !can_retire() || !mt_is_oversized(group, &self.retiree, &size) ||
        getpid() != self.pid || mt_mpm_number(AP_MPMQ_MPM_STATE) != AP_MPMQ_RUNNING ||
        !mt_take_retirement_permit(group, &size, living_children(), record->time)) {
        return;
    }
    int64_t connections = MT_LOAD(mt_self.slot->open_connections);
    MT_STORE(self.requests_left, 2 * connections);
    mt_self.is_retiring = true;
    mt_retiring_end_connection();
}

void mt_retiring_begin_request(const request_rec *r)
{
    if (!r->connection->master) {
        r->connection->keepalive = AP_CONN_CLOSE;
    }
    if (MT_ADD(self.requests_left, -1) <= 0) {
        stop();
    }
}

void mt_retiring_end_connection(void)
{
    if (MT_LOAD(mt_self.slot->open_connections) <= 0 || self.is_stopping) {
        stop();
    }
}

void mt_retiring_add_notices(apr_array_header_t **notices, apr_pool_t *pool)
{
    if (!mt_global.retire_bytes) {
        return;
    }
    const mt_retirements *group = &mt_shared->header->retirements;
    if (self.is_threaded && !mt_self.probes.rebinds) {
        mt_notice_add(pool, notices, "children",
                      "MemTrackRetire retires no child: under a threaded MPM it needs the heap "
                      "probe.");
    }
    else if (!can_retire() && MT_LOAD(mt_self.slot->requests)) {
        mt_notice_add(pool, notices, "children",
                      "MemTrackRetire retires no child: this MPM is built into httpd. Load it as "
                      "a module.");
    }
    else if (MT_LOAD(group->born_large) && !MT_LOAD(group->has_fitted)) {
        mt_notice_add(pool, notices, "children",
                      "New children pass MemTrackRetire within their first 100 requests, so each "
                      "retires only when it has grown by half again. Raise MemTrackRetire.");
    }
}
