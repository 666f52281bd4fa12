#include "agent/php/goodbye.h"

#include <sys/wait.h>

#include <php.h>

#include "agent/agent.h"
#include "agent/php/pool.h"
#include "base/clock.h"
#include "probe/rebind_one.h"

enum {
    GRACE_MICROS = 200000, /* for all workers together */
    POLL_MICROS = 1000
};

static int (*real_kill)(pid_t, int);
static int64_t termination_time;

static bool is_running(pid_t worker)
{
    siginfo_t exit = {0};
    return !waitid(P_PID, (id_t)worker, &exit, WEXITED | WNOHANG | WNOWAIT) && !exit.si_pid;
}

/* By default, SIGKILL follows a stop's SIGTERM before any worker has had the CPU. */
static int wrap_kill(pid_t worker, int number)
{
    if (number == SIGTERM && mt_fpm_is_master()) {
        termination_time = mt_now();
    }
    while (number == SIGKILL && mt_fpm_is_master() &&
           llabs(mt_now() - termination_time) < GRACE_MICROS && is_running(worker)) {
        usleep(POLL_MICROS);
    }
    return real_kill(worker, number);
}

void mt_fpm_allow_goodbyes(void)
{
    static const mt_binding killing = {"kill", wrap_kill, &real_kill, MT_FROM_ANY};
    mt_rebind_one(zend_memory_usage, &killing, 1);
}

static void end_by_signal(int number)
{
    sigset_t only;
    mt_agent_say_goodbye();
    sigemptyset(&only);
    sigaddset(&only, number);
    (void)signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    (void)raise(number);
}

void mt_fpm_prepare_goodbye(void)
{
#ifdef ZEND_SIGNALS
    /* PHP has caught the signal already, and fills this table anew for each request. */
    zend_signal_entry_t *entry = &SIGG(handlers)[SIGTERM - 1];
    if (entry->handler == (void *)SIG_DFL) {
        *entry = (zend_signal_entry_t){.handler = end_by_signal};
    }
#else
    static bool is_prepared;
    is_prepared = is_prepared || signal(SIGTERM, end_by_signal) != SIG_ERR;
#endif
}
