#include "agent/php/goodbye.h"

#include <pthread.h>

#include <php.h>

#include "agent/agent.h"
#include "agent/dismissal.h"
#include "agent/php/pool.h"
#include "probe/rebind_one.h"

static int (*real_kill)(pid_t, int);
static uint64_t own_release;

static int wrap_kill(pid_t worker, int number)
{
    if ((number == SIGTERM || number == SIGKILL) && worker > 0 && mt_fpm_is_master()) {
        mt_dismissal_send(INI_STR("memtrack.socket"), (mt_wire_dismissal){own_release, worker});
    }
    return real_kill(worker, number);
}

void mt_fpm_announce_dismissals(uint64_t release)
{
    static const mt_binding killing = {"kill", wrap_kill, &real_kill, MT_FROM_ANY};
    own_release = release;
    mt_rebind_one(zend_memory_usage, &killing, 1);
    pthread_atfork(mt_dismissal_hang_up, NULL, NULL);
}

/* A request that is cut short is told of, however small, for the story of the death. */
static void end_by_signal(int number)
{
    sigset_t only;
    if (mt_agent_current() && !mt_agent_has_stopped()) {
        mt_agent_linger();
    }
    else {
        mt_agent_say_goodbye();
    }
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
