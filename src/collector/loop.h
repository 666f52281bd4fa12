/* The collector's loop, and the signals with which the parent ends it. */
#ifndef MEMTRACK_COLLECTOR_LOOP_H
#define MEMTRACK_COLLECTOR_LOOP_H

#include <signal.h>

#include "collector/duty.h"

/* Not the usual signals, which httpd sends to its whole process group while children still have
 * requests to finish. */
#define MT_SIGNAL_HAND_OVER SIGRTMIN
#define MT_SIGNAL_STOP (SIGRTMIN + 1)

/* Returns on one of those, or on a SIGTERM that is not the parent's. The caller has blocked all
 * three. `doorbell` is the eventfd that the ring's writers wake it with. `duties` ends in NULL. */
apr_status_t mt_collector_loop(mt_collector *collector, const mt_duty *const *duties, int doorbell);

#endif
