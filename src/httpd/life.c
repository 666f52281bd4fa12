#include "httpd/life.h"

#include <http_connection.h>

#include "httpd/backends/php_errors.h"
#include "httpd/child.h"
#include "httpd/diagnosis.h"
#include "httpd/forked.h"
#include "httpd/messages.h"
#include "httpd/naming.h"
#include "httpd/record.h"
#include "httpd/retiring.h"
#include "httpd/free_list.h"

struct mt_connection {
    conn_rec *c;
    mt_request *latest; /* until its pool goes */
    bool is_in_hook;
};

/* Requests begun (upper 32 bits) and requests running (lower 32), so that one atomic addition tells
 * a request whether it overlaps another. */
static _Atomic uint64_t traffic;
static const uint64_t ARRIVAL = (uint64_t)1 << 32;

MT_HOT static void stop_running(mt_request *request)
{
    mt_progress *progress = &request->progress;
    if (progress->is_running) {
        progress->is_running = false;
        progress->is_overlapped |= atomic_fetch_sub(&traffic, 1) / ARRIVAL != progress->arrivals;
        mt_request_unlist(request);
    }
}

MT_HOT static void close_request(mt_request *request)
{
    const mt_progress *progress = &request->progress;
    mt_request *resumed = mt_bound_request();
    if (resumed == request) {
        resumed = progress->interrupted;
        resumed = resumed && resumed->use == progress->interrupted_use ? resumed : NULL;
    }
    mt_request_bind(NULL);
    mt_record_prefetch();
    if (mt_enter()) {
        stop_running(request);
        mt_record_request(request);
        mt_free_list_give(request);
        mt_leave();
    }
    mt_request_bind(resumed);
}

/* The pool probe calls this as soon as the pool is gone. Without that probe it waits for this
 * thread's next hook, which follows before the thread goes idle. */
MT_HOT void mt_requests_close_ended(void)
{
    while (mt_thread.ended) {
        mt_request *request = mt_thread.ended;
        mt_thread.ended = request->next;
        close_request(request);
    }
}

bool mt_request_close_answered(void)
{
    mt_request *request = mt_bound_request();
    bool is_answered = request && request->progress.is_named && request->progress.is_running;
    if (is_answered) {
        close_request(request);
    }
    return is_answered;
}

bool mt_request_cut_short(void)
{
    mt_request *request = mt_bound_request();
    bool is_unanswered = request && request->running && !request->progress.is_named;
    if (is_unanswered) {
        request->running = NULL;
    }
    return is_unanswered;
}

/* Registered as the first cleanup of the request's pool, and so the last to run. */
MT_HOT static apr_status_t end_request(void *ending)
{
    mt_request *request = ending;
    mt_connection *connection = request->progress.connection;
    if (connection && connection->latest == request) {
        connection->latest = NULL;
    }
    request->next = mt_thread.ended;
    mt_thread.ended = request;
    return APR_SUCCESS;
}

static mt_connection *connection_of(const conn_rec *c)
{
    return ap_get_module_config(c->conn_config, &memtrack_module);
}

MT_HOT static apr_status_t end_connection(void *ending)
{
    const mt_connection *connection = ending;
    mt_requests_close_ended();
    if (!connection->c->master && mt_enter()) {
        MT_ADD(mt_self.slot->open_connections, -1);
        if (mt_self.is_retiring) {
            mt_retiring_end_connection();
        }
        mt_leave();
    }
    return APR_SUCCESS;
}

static mt_connection *start_connection(conn_rec *c)
{
    mt_connection *connection = apr_palloc(c->pool, sizeof *connection);
    *connection = (mt_connection){.c = c};
    ap_set_module_config(c->conn_config, &memtrack_module, connection);
    apr_pool_cleanup_register(c->pool, connection, end_connection, apr_pool_cleanup_null);
    if (!c->master) {
        MT_ADD(mt_self.slot->connections, 1);
        mt_raise(&mt_self.slot->open_connections_max,
                 MT_ADD(mt_self.slot->open_connections, 1) + 1);
    }
    return connection;
}

MT_HOT static int run_other_hooks(conn_rec *c, mt_connection *connection)
{
    connection->is_in_hook = true;
    int result = ap_run_process_connection(c);
    connection->is_in_hook = false;
    mt_connection_suspend(c, NULL);
    return result;
}

/* No hook tells when a thread is done with a connection, as an HTTP/2 worker is long before its
 * request is logged. So this one runs the others from inside itself. mpm-itk does so too, in a
 * process that it has forked. */
MT_HOT int mt_connection_process(conn_rec *c)
{
    mt_connection *connection = connection_of(c);
    if (!mt_self.slot) {
        return DECLINED;
    }
    if (!connection || !connection->is_in_hook) {
        return run_other_hooks(c, connection ? connection : start_connection(c));
    }
    if (MT_LIKELY(!mt_is_forked())) {
        return DECLINED;
    }
    mt_forked_start();
    int result = run_other_hooks(c, connection);
    mt_forked_end();
    return result;
}

MT_HOT void mt_connection_suspend(conn_rec *c, request_rec *r)
{
    mt_requests_close_ended();
    mt_request_bind(NULL);
}

MT_HOT void mt_connection_resume(conn_rec *c, request_rec *r)
{
    const mt_connection *connection = connection_of(c);
    mt_request_bind(connection ? connection->latest : NULL);
}

static void interrupt(mt_request *other, mt_request *by)
{
    by->progress.interrupted = other;
    by->progress.interrupted_use = other ? other->use : 0;
}

static mt_request *open_request(request_rec *r)
{
    conn_rec *c = r->connection;
    mt_connection *connection = connection_of(c);
    mt_recover_from_jump();
    mt_requests_close_ended();
    /* Only from process_connection, whose end unbinds the thread. */
    if (!connection || !connection->is_in_hook || !mt_enter()) {
        return NULL;
    }
    mt_request *request = mt_free_list_take();
    mt_leave();
    if (request) {
        mt_zero(&request->progress, sizeof request->progress);
        request->progress.connection = connection;
        /* A script can make a request of its own, as mod_perl's Apache2::RequestRec->new does. */
        mt_request *outer = mt_bound_request();
        if (MT_UNLIKELY(outer && outer->progress.is_running && !outer->progress.is_named &&
                        outer->progress.answering)) {
            interrupt(outer, request);
        }
        MT_STORE(request->gauges.present, 0);
        connection->latest = request;
        mt_core_open(&request->account);
        mt_pools_open(&request->pooled, r->pool, c->pool, c->master ? c->master->pool : NULL);
        apr_pool_cleanup_register(r->pool, request, end_request, apr_pool_cleanup_null);
    }
    return request;
}

MT_HOT int mt_request_create(request_rec *r)
{
    const request_rec *origin = r->main ? r->main : r->prev;
    mt_request *request = origin ? mt_request_of(origin) : open_request(r);
    ap_set_module_config(r->request_config, &memtrack_module, request);
    return DECLINED;
}

/* Not in create_request, which on prefork and worker comes before the wait for a request. */
MT_HOT static void begin(mt_request *request, request_rec *r)
{
    mt_progress *progress = &request->progress;
    progress->start = r->request_time ? r->request_time : apr_time_now();
    mt_name_begin(request, r);
    uint64_t before = atomic_fetch_add(&traffic, ARRIVAL + 1);
    progress->arrivals = (before + ARRIVAL) / ARRIVAL;
    progress->is_overlapped = before % ARRIVAL > 0;
    progress->is_running = true;
    if (progress->is_overlapped) {
        mt_raise(&mt_shared->header->largest.most_running, (int64_t)(before % ARRIVAL) + 1);
    }
    if (MT_UNLIKELY(mt_self.is_retiring)) {
        mt_retiring_begin_request(r);
    }
    if (!mt_child_recent_size(progress->start, &progress->size_before)) {
        progress->size_before = mt_child_read_size(progress->start);
        progress->has_fresh_size = true;
    }
    mt_request_list(request);
    mt_diagnosis_order(request, r);
}

MT_HOT int mt_request_begin(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    if (request && !request->progress.start) {
        begin(request, r);
    }
    return DECLINED;
}

MT_HOT int mt_request_handle(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    if (mt_name_handler(r) && MT_UNLIKELY(mt_scope_of(r) != request->progress.scope) &&
        request == mt_bound_request()) {
        mt_diagnosis_order(request, r);
    }
    return DECLINED;
}

/* After "Upgrade: h2c" the whole session runs inside this request, and serves it as a stream. */
int mt_request_switch_protocol(conn_rec *c, request_rec *r, server_rec *s, const char *protocol)
{
    mt_request *request = r ? mt_request_of(r) : NULL;
    if (request) {
        mt_request_ignore(request);
        stop_running(request);
    }
    return DECLINED;
}

void mt_request_grew(mt_account *account)
{
    mt_running_slot *running = ((mt_request *)account)->running;
    apr_time_t now = apr_time_now();
    int64_t anon_bytes = mt_child_read_size(now).anon_bytes;
    if (running) {
        mt_running_grow(running, mt_meter_running_bytes(&account->meter), anon_bytes, now);
        MT_STORE(running->pool_bytes,
                 mt_meter_pool_held(&account->meter) + account->meter.bucket_held);
    }
    mt_wake_collector(); /* to save the state, since a kill may follow */
}

/* This can be another thread than the handler's, or the middle of the next pipelined request. */
MT_HOT int mt_request_log(request_rec *r)
{
    mt_request *request = mt_request_of(r);
    if (!request || request->progress.is_ignored || r->main) {
        return DECLINED;
    }
    mt_recover_from_jump();
    mt_request *other = mt_bound_request();
    if (other != request) {
        interrupt(other, request);
        mt_request_bind(request);
    }
    if (!request->progress.start) {
        begin(request, r); /* refused while it was being read */
    }
    mt_name_finish(request, r);
    if (MT_UNLIKELY(request->progress.php_log.has_error)) {
        mt_php_errors_judge(request);
    }
    if (mt_self.probes.states.pools && request->progress.is_named) {
        mt_pools_measure(&request->pooled);
    }
    return DECLINED;
}
