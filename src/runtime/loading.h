/* What an interpreter loads once is start-up, in whichever request that happens. */
#ifndef MEMTRACK_RUNTIME_LOADING_H
#define MEMTRACK_RUNTIME_LOADING_H

#include "account/account.h"

/* Once in each worker, after the runtimes have started. */
void mt_loading_start(void);

/* At each step by which this thread's request grows, between mt_enter and mt_leave. If it is inside
 * an import or a require, the step is no part of its peak, and what it holds becomes background. */
void mt_loading_note_growth(mt_account *account);

#endif
