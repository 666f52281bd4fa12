#include "httpd/parent.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <apr_shm.h>
#include <apr_strings.h>
#include <unixd.h>

#include "collector/backends/listeners.h"
#include "httpd/collector.h"
#include "httpd/settings.h"
#include "httpd/logs.h"
#include "httpd/naming.h"
#include "httpd/state.h"
#include "model/schema.h"
#include "model/human.h"
#include "model/packages.h"
#include "model/workers.h"
#include "base/process.h"
#include "store/kept.h"

enum {
    SPARE_CHILD_SLOTS = 16, /* for children that have exited and are not yet reaped */
    SPARE_RUNNING_SLOTS = 3 /* for pipelining, and an HTTP/2 thread beside prefork's own */
};

/* PSS takes milliseconds for a big child, and the parent has children to start meanwhile. */
static const apr_interval_time_t PSS_TIME_PER_TICK = 20000;

typedef struct {
    apr_shm_t *memory;
    mt_segment segment;
} retained_segment;

/* From limits that a restart cannot change. A threaded MPM lets old children finish outside
 * ServerLimit. There can be more requests in flight than threads, but ThreadLimit is usually far
 * above the threads in use. */
static mt_shape wanted_shape(void)
{
    int64_t children = mt_mpm_number(AP_MPMQ_HARD_LIMIT_DAEMONS);
    int64_t threads = mt_max(mt_mpm_number(AP_MPMQ_HARD_LIMIT_THREADS), 1);
    return (mt_shape){mt_global.window_seconds, mt_global.max_routes,
                      children * (threads > 1 ? 3 : 1) + SPARE_CHILD_SLOTS,
                      mt_min(threads + SPARE_RUNNING_SLOTS, MT_MOST_RUNNING_SLOTS)};
}

static retained_segment *retained_across_restarts(void)
{
    const char *key = "mod_memtrack-segment-" VERSION;
    retained_segment *retained = ap_retained_data_get(key);
    return retained ? retained : ap_retained_data_create(key, sizeof *retained);
}

void mt_parent_disown(void)
{
    retained_segment *retained = retained_across_restarts();
    mt_shared = NULL;
    if (retained->memory) {
        apr_shm_destroy(retained->memory);
        retained->memory = NULL;
    }
}

/* Old children keep their own mapping of a segment that is replaced. */
static apr_status_t find_segment(server_rec *s)
{
    retained_segment *retained = retained_across_restarts();
    mt_shape shape = wanted_shape();
    if (retained->memory && memcmp(&shape, &retained->segment.shape, sizeof shape) != 0) {
        ap_log_error(APLOG_MARK, APLOG_NOTICE, 0, s,
                     "the window or the table's size has changed, so statistics start afresh");
        apr_shm_destroy(retained->memory);
        retained->memory = NULL;
    }
    if (!retained->memory) {
        apr_shm_t *memory;
        apr_status_t status =
            apr_shm_create(&memory, mt_segment_size(&shape), NULL, s->process->pool);
        if (status) {
            return status;
        }
        uint64_t seed;
        ap_random_insecure_bytes(&seed, sizeof seed);
        mt_segment_init(&retained->segment, &shape, apr_shm_baseaddr_get(memory), seed,
                        apr_time_now());
        retained->memory = memory;
    }
    static mt_segment beside_our_other_data;
    beside_our_other_data = retained->segment;
    beside_our_other_data.own_paths = mt_global.own_paths;
    mt_shared = &beside_our_other_data;
    return APR_SUCCESS;
}

/* A dead child may not have touched all that it had allocated. The peak size of all reaped children
 * (RUSAGE_CHILDREN) is an upper bound on what it reached. */
static void bound_expectation(mt_child *child)
{
    mt_process_size size = {child->rss_bytes, child->anon_bytes, child->vsize_bytes};
    int64_t bytes =
        mt_min(child->expected_bytes, mt_process_most_anon_bytes(RUSAGE_CHILDREN, size));
    child->expected_bytes = bytes > child->anon_bytes ? bytes : 0;
}

static void log_death(const mt_child_slot *slot, server_rec *s, apr_pool_t *pool)
{
    apr_time_t now = apr_time_now();
    mt_child child;
    mt_schema_clear(&mt_child_schema, &child);
    mt_child_read(&mt_shared->children, slot, now, &child, pool);
    bound_expectation(&child);
    mt_largest_add_death(&mt_shared->header->largest, &child, now);
    mt_deaths_add(mt_shared->children.deaths, &child, NULL, now);
    ap_log_error(APLOG_MARK, APLOG_WARNING, 0, s,
                 "child %" APR_INT64_T_FMT " died at a size of %s%s, with %d request(s) running",
                 child.pid, child.expected_bytes ? "about " : "",
                 mt_human_bytes(pool, mt_worker_likely_bytes(&child)), mt_length(child.running));
    for (int i = 0; i < mt_length(child.running) && i < MT_RUNNING_PER_DEATH; i++) {
        const mt_running *running = mt_list_item(child.running, i);
        ap_log_error(APLOG_MARK, APLOG_WARNING, 0, s,
                     "child %" APR_INT64_T_FMT " died in %s %s, which had reached %s after %.1f s",
                     child.pid, running->method, running->url, mt_human_bytes(pool, running->bytes),
                     running->seconds);
    }
}

/* The parent kills slow children at a stop or a hard restart. The MPM's state alone does not show
 * that: it is "stopping" in a graceful restart too. */
static bool is_parent_killing(void)
{
    const ap_unixd_mpm_retained_data *mpm = ap_unixd_mpm_get_retained_data();
    return mpm->mpm_state == AP_MPMQ_STOPPING && (mpm->shutdown_pending || mpm->is_ungraceful);
}

static void end_child(mt_child_slot *own, pid_t pid, server_rec *s)
{
    apr_pool_t *pool;
    if (MT_LOAD(own->since) && !MT_LOAD(own->is_exiting) && !is_parent_killing() &&
        !apr_pool_create(&pool, s->process->pool)) {
        log_death(own, s, pool);
        apr_pool_destroy(pool);
    }
    mt_profile_table_forget(mt_shared->profile, pid);
    mt_child_release(&mt_shared->children, own);
}

/* Asks the kernel, so that no child can point root at another process. It reaps nothing. */
static bool is_our_child(int64_t pid)
{
    siginfo_t ignored;
    return pid > 0 && pid <= INT_MAX &&
           waitid(P_PID, (id_t)pid, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

static void sample_children(const mt_children *children, apr_time_t now, server_rec *s)
{
    static int first; /* where the last tick ran out of time for PSS */
    bool has_time = true;
    for (int n = 0, start = first; n < children->count; n++) {
        int index = (start + n) % children->count;
        mt_child_slot *slot = mt_child_at(children, index);
        int64_t pid = MT_LOAD(slot->pid);
        if (is_our_child(pid)) {
            mt_child_set_size(slot, mt_process_size_of((pid_t)pid));
            if (has_time) {
                MT_STORE(slot->pss_bytes, mt_process_pss_bytes((pid_t)pid));
                MT_STORE(slot->pss_anon_bytes, MT_LOAD(slot->anon_bytes));
                has_time = apr_time_now() - now < PSS_TIME_PER_TICK;
                first = index + 1;
            }
        }
        else if (pid) {
            end_child(slot, (pid_t)pid, s); /* it ended while the module was not loaded */
        }
    }
}

/* LoadModule takes any file, and by its path alone one may pass for a library of the system. */
static void list_modules_as_own_code(apr_pool_t *pconf)
{
    if (!mt_global.own_paths) {
        mt_global.own_paths = apr_array_make(pconf, 0, sizeof(char *));
    }
    for (const module *each = ap_top_module; each; each = each->next) {
        Dl_info file;
        if (each->dynamic_load_handle && dladdr(each, &file) &&
            !mt_is_named_as_module(file.dli_fname)) {
            APR_ARRAY_PUSH(mt_global.own_paths, const char *) =
                apr_pstrcat(pconf, MT_MODULE_MARK, file.dli_fname, NULL);
        }
    }
}

int mt_parent_start(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s)
{
    mt_shared = NULL;
    mt_parent_pid = getpid();
    if (ap_state_query(AP_SQ_MAIN_STATE) == AP_SQ_MS_CREATE_PRE_CONFIG) {
        return OK;
    }
    list_modules_as_own_code(pconf);
    apr_status_t status = find_segment(s);
    if (status) {
        ap_log_error(APLOG_MARK, APLOG_ERR, status, s,
                     "cannot make the shared segment, so nothing is recorded; try a lower "
                     "MemTrackMaxRoutes");
        return OK;
    }
    sample_children(&mt_shared->children, apr_time_now(), s);
    mt_name_virtual_hosts(s, pconf);
    mt_logs_open(s, pconf);
    mt_state_prepare(s, pconf);
    mt_segment_add_generation(mt_shared, (mt_generation){mt_mpm_number(AP_MPMQ_GENERATION),
                                                         apr_time_sec(apr_time_now()),
                                                         mt_process_size_of(getpid()).anon_bytes});
    mt_collector_start(pconf);
    return OK;
}

/* The pid comes from the scoreboard, which children can write, so it is only ever compared. */
void mt_parent_child_status(server_rec *s, pid_t pid, ap_generation_t generation, int slot,
                            mpm_child_status status)
{
    mt_child_slot *own = mt_shared && status == MPM_CHILD_EXITED && pid > 0
                             ? mt_child_find(&mt_shared->children, pid)
                             : NULL;
    if (own) {
        end_child(own, pid, s);
    }
}

int mt_parent_monitor(apr_pool_t *pool, server_rec *s)
{
    apr_pool_t *scratch;
    if (mt_shared && !apr_pool_create(&scratch, pool)) {
        apr_time_t now = apr_time_now();
        sample_children(&mt_shared->children, now, s);
        mt_segment_add_history(mt_shared, now, scratch);
        mt_find_tcp_listeners(&mt_shared->backends->destinations, now, scratch);
        apr_pool_destroy(scratch);
        mt_collector_revive();
    }
    return DECLINED;
}
