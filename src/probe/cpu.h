/* Samples where a request's CPU time goes.
 *
 * Each thread that serves such a request gets a timer on its own CPU clock. That clock stands still
 * while the thread waits, and the kernel raises the signal on the way back to the program, so no
 * sleep or system call is cut short. The signal is SIGURG, which is harmless; SIGPROF and
 * its timer are PHP's, for max_execution_time. Until a request is sampled there is no handler. */
#ifndef MEMTRACK_PROBE_CPU_H
#define MEMTRACK_PROBE_CPU_H

#include "account/account.h"

/* On the request's thread. Does nothing if no signal or timer can be had. */
void mt_cpu_begin(mt_account *account, mt_cpu_reason reason);

/* For an account with a cpu_reason, between mt_enter and mt_leave. Hands each stack's time to
 * `publish`, which may change it, or with NULL drops them. */
void mt_cpu_end(mt_account *account, void (*publish)(mt_cpu_time *time, void *context),
                void *context);

/* For a runtime whose mt_frame_reader.defer has been called: its frames can now be read. */
void mt_cpu_resume(void);

/* In a forked process, which has inherited no timer. */
void mt_cpu_restart(void);

#endif
