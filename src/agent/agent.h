/* The core in a process that is not httpd's child. It measures each request that brings a ticket,
 * and sends the collector one record after the response. It never waits, fails or says a word.
 *
 * A request is opened and closed on the thread that serves it. In a process that has not been
 * started, as in one that the application forks, every call does nothing. */
#ifndef MEMTRACK_AGENT_AGENT_H
#define MEMTRACK_AGENT_AGENT_H

#include "base/wire.h"

/* Makes this process a worker, after its last fork. Returns NULL, or a sentence on what is not
 * measured. */
const char *mt_agent_start(const char *socket_path);

/* Says what the worker is, before its first request. `max_workers` and `threads` are 0 where they
 * are not known. `release` is mt_wire_hello's. */
void mt_agent_introduce(mt_backend_kind kind, const char *name, int max_workers, int threads,
                        uint64_t release);

/* For a worker that nobody would replace: MemTrackRetire leaves it alone. */
void mt_agent_never_retire(void);

/* A request begins; `ticket` is NULL if it brought none. Returns whether it is measured. */
bool mt_agent_open(const char *ticket);

/* Whether this thread has a request open. */
bool mt_agent_is_open(void);

/* Each of the following is about this thread's request, and does nothing without one. */

/* What the application calls it. */
void mt_agent_name(const char *route);

/* Its response is about to end while its work goes on, so httpd is to wait for the record. */
void mt_agent_linger(void);

/* The application has done with it. The interpreter is asked for its figures, so this comes while
 * it still has them. `status` is 0 if it is not known. */
void mt_agent_stop(int status);
bool mt_agent_has_stopped(void);

/* Sends its record. Returns true, once, if the worker has passed MemTrackRetire and should now end
 * as its server lets it. */
bool mt_agent_close(void);

/* The worker is about to end because its server wants it to, which is no death. Nothing is sent
 * afterwards. Safe in a signal handler; exit() calls it too. */
void mt_agent_say_goodbye(void);

#endif
