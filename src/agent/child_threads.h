/* A thread that a request starts is charged to that request, until the request ends. Such a thread
 * may run for ever, so unlike one that has switched to the request it does not keep that open.
 *
 * All but the first and the last are called between mt_enter and mt_leave. */
#ifndef MEMTRACK_AGENT_CHILD_THREADS_H
#define MEMTRACK_AGENT_CHILD_THREADS_H

#include "account/account.h"

/* The account of threads that have outlived their request. What it holds becomes background. */
extern mt_account mt_orphan_account;

/* Once in each worker. */
void mt_child_threads_start(void);

/* Binds this thread to the account of a request that has not ended, if there is room. */
void mt_child_thread_bind(mt_account *account);

/* Undoes that, for this thread. */
void mt_child_thread_unbind(void);

/* As a request ends: moves its threads to mt_orphan_account. */
void mt_child_threads_orphan(const mt_account *ended);

/* Whether this thread is bound by mt_child_thread_bind, or has been orphaned since. */
bool mt_is_child_thread(void);

#endif
