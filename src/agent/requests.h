/* A worker's open requests. requests.c has the functions of agent.h that concern one, and this is
 * what it shares with worker.c. */
#ifndef MEMTRACK_AGENT_REQUESTS_H
#define MEMTRACK_AGENT_REQUESTS_H

#include <errno.h>

#include "account/account.h"

typedef struct {
    bool is_started;   /* it measures requests */
    bool has_declined; /* it only tells the collector why it does not */
    bool has_heap;     /* its allocations are intercepted */
    bool may_retire;
    int64_t birth_bytes;
} mt_agent_state;

extern mt_agent_state mt_this_worker;

/* Runs `work` between mt_enter and mt_leave, if the worker is started. errno is preserved. */
#define MT_IN_CORE(work)                               \
    do {                                               \
        if (mt_this_worker.is_started && mt_enter()) { \
            int saved = errno;                         \
            work;                                      \
            errno = saved;                             \
            mt_leave();                                \
        }                                              \
    } while (0)

/* As a worker starts: forgets every request of the process that forked it, and mt_this_worker. */
void mt_requests_reset(void);

/* For mt_account_events.grew. */
void mt_requests_grew(mt_account *account);

#endif
