/* Each generation has a collector of its own, which resumes the ring where the last one stopped. A
 * single collector for all generations would keep the first generation alive: its configuration,
 * its modules and their shared memory, such as PHP's opcode cache, and its rotated logs. */
#include "httpd/collector.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ap_listen.h>
#include <http_main.h>
#include <mpm_common.h>

#include "collector/backends/connections.h"
#include "collector/backends/deaths.h"
#include "collector/backends/watch.h"
#include "collector/samples.h"
#include "collector/inspections.h"
#include "collector/logs.h"
#include "collector/loop.h"
#include "collector/sizes.h"
#include "collector/state.h"
#include "collector/symbols.h"
#include "httpd/messages.h"

/* clang-format off */
static const mt_duty *const DUTIES[] = {
    &mt_agents_duty, /* before the logs, which take what it counts */
    &mt_watch_duty,
    &mt_deaths_duty,
    &mt_sizes_duty,
    &mt_logs_duty,
    &mt_samples_duty,
    &mt_inspections_duty,
    &mt_symbols_duty,
    &mt_state_duty, /* after the logs, so that their memory does not add up */
    NULL};
/* clang-format on */

#define PROCESS_NAME "httpd-memtrack"

enum {
    /* How long it gets to finish. Nobody accepts connections during a reload. */
    HAND_OVER_MILLIS = 500,
    STOP_MILLIS = 3000,
    /* If it dies more often than this between two runs of the monitor hook, it waits for that. */
    RESTARTS_PER_TICK = 3,
    SPARE_POOL_BYTES = 1 << 20 /* what its allocator may keep after a round */
};

/* In a pool of its own, since a collector that is stuck on a disk outlives its generation. */
typedef struct {
    apr_pool_t *pool;
    apr_proc_t process;
} watched_process;

static struct {
    pid_t parent;             /* 0 while no collector is wanted */
    watched_process *current; /* NULL while there is none */
    int restarts;
} collectors;

static void say(mt_say_level level, apr_status_t status, const char *text)
{
    ap_log_error(APLOG_MARK, level == MT_SAY_WARNING ? APLOG_WARNING : APLOG_NOTICE, status,
                 ap_server_conf, "%s", text);
}

static apr_status_t give_up_rights(apr_pool_t *pool)
{
    if (ap_run_drop_privileges(pool, ap_server_conf)) {
        return APR_EACCES;
    }
    /* mpm-itk keeps the right to become any user. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    syscall(SYS_capset, &header, none);
    return APR_SUCCESS;
}

static apr_status_t run(apr_pool_t *pool)
{
    prctl(PR_SET_NAME, PROCESS_NAME);
    ap_close_listeners();
    apr_status_t status = give_up_rights(pool);
    /* Only now, since a change of user clears it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (status || getppid() != collectors.parent) {
        return status;
    }
    mt_collector collector = {.segment = mt_shared,
                              .generation = mt_mpm_number(AP_MPMQ_GENERATION),
                              .pool = pool,
                              .say = say};
    apr_allocator_max_free_set(apr_pool_allocator_get(pool), SPARE_POOL_BYTES);
    status = apr_pool_create(&collector.scratch, pool);
    return status ? status : mt_collector_loop(&collector, DUTIES, mt_doorbell());
}

/* It is born with all signals blocked, so that none runs the parent's handlers or comes early. */
static pid_t fork_collector(apr_pool_t *pool)
{
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        apr_status_t status = run(pool);
        if (status) {
            say(MT_SAY_WARNING, status, "the collector cannot run");
        }
        _exit(status != APR_SUCCESS);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

static void forget(watched_process *watched)
{
    if (watched == collectors.current) {
        collectors.current = NULL;
    }
    apr_pool_destroy(watched->pool);
}

static void on_change(int reason, void *data, int status);

static apr_status_t spawn(void)
{
    if (mt_doorbell() < 0) {
        return errno;
    }
    apr_pool_t *pool;
    apr_status_t status = apr_pool_create_unmanaged(&pool);
    if (status) {
        return status;
    }
    watched_process *watched = apr_palloc(pool, sizeof *watched);
    *watched = (watched_process){pool, {.pid = fork_collector(pool)}};
    if (watched->process.pid < 0) {
        status = errno;
        apr_pool_destroy(pool);
        return status;
    }
    apr_proc_other_child_register(&watched->process, on_change, watched, NULL, pool);
    collectors.current = watched;
    return APR_SUCCESS;
}

static void spawn_if_missing(void)
{
    apr_status_t status = collectors.parent && !collectors.current ? spawn() : APR_SUCCESS;
    if (status) {
        say(MT_SAY_WARNING, status, "cannot start the collector; trying again in ten seconds");
    }
}

static void on_change(int reason, void *data, int status)
{
    if (reason != APR_OC_REASON_DEATH && reason != APR_OC_REASON_LOST) {
        return;
    }
    bool was_current = data == collectors.current;
    forget(data);
    if (was_current && mt_mpm_number(AP_MPMQ_MPM_STATE) != AP_MPMQ_STOPPING) {
        say(MT_SAY_NOTICE, APR_SUCCESS, "the collector has ended, so another is started");
        if (++collectors.restarts <= RESTARTS_PER_TICK) {
            spawn_if_missing();
        }
    }
}

/* One that does not finish in time is killed, and the MPM reaps it later. */
static void end_current(int signal, int millis)
{
    watched_process *watched = collectors.current;
    if (!watched) {
        return;
    }
    pid_t pid = watched->process.pid;
    kill(pid, signal);
    kill(pid, SIGCONT);
    for (int waited = 0; waited < millis; waited++) {
        if (waitpid(pid, NULL, WNOHANG)) {
            forget(watched);
            return;
        }
        apr_sleep(apr_time_from_msec(1));
    }
    kill(pid, SIGKILL);
    collectors.current = NULL;
}

static apr_status_t hand_over(void *unused)
{
    if (getpid() == collectors.parent) {
        end_current(MT_SIGNAL_HAND_OVER, HAND_OVER_MILLIS);
        collectors.parent = 0;
    }
    return APR_SUCCESS;
}

static apr_status_t stop(void *unused)
{
    if (getpid() != collectors.parent) {
        return APR_SUCCESS;
    }
    /* A service manager may have sent its SIGTERM to the collector too. */
    if (collectors.current && waitpid(collectors.current->process.pid, NULL, WNOHANG)) {
        forget(collectors.current);
    }
    spawn_if_missing();
    end_current(MT_SIGNAL_STOP, STOP_MILLIS);
    collectors.parent = 0;
    return APR_SUCCESS;
}

/* hand_over and stop run before the ordinary cleanups, which close the logs and end their
 * programs. */
void mt_collector_start(apr_pool_t *pconf)
{
    collectors.parent = getpid();
    apr_pool_pre_cleanup_register(pconf, NULL, hand_over);
    apr_pool_cleanup_kill(ap_pglobal, NULL, stop);
    apr_pool_pre_cleanup_register(ap_pglobal, NULL, stop);
    mt_collector_revive();
}

void mt_collector_revive(void)
{
    collectors.restarts = 0;
    spawn_if_missing();
}
