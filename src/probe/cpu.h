/* Samples where a request's CPU time goes.
 *
 * Each thread that serves such a request gets a timer on its own CPU clock. That clock stands still
 * while the thread waits, and the kernel raises the signal on the way back to the program, so no
 * sleep or system call is cut short. The signal is SIGURG, which is harmless; SIGPROF and
 * its timer are PHP's, for max_execution_time. Until a request is sampled there is no handler. */
#ifndef MEMTRACK_PROBE_CPU_H
#define MEMTRACK_PROBE_CPU_H

#include "account/account.h"

/* Both for mt_capture_time. The first is on the request's thread, and false if no signal or timer
 * can be had. The samples gather in the cpu_times of the request's capture. */
bool mt_cpu_begin(void);
void mt_cpu_end(mt_account *account);

/* For a runtime whose mt_frame_reader.defer has been called: its frames can now be read. */
void mt_cpu_resume(void);

/* In a forked process, which has inherited no timer. */
void mt_cpu_restart(void);

#endif
