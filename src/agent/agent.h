/* The core in a process that is not httpd's child. It measures each request that brings a ticket,
 * and sends the collector one record after the response. It never blocks, fails or logs.
 *
 * A request is a handle, which any thread or task can carry. In a process that has not been
 * started, as in one that the application forks, every call does nothing. */
#ifndef MEMTRACK_AGENT_AGENT_H
#define MEMTRACK_AGENT_AGENT_H

#include "base/wire.h"

/* What an adapter knows of its server. A number that is not known is 0. */
typedef struct {
    const char *kind;    /* such as "gunicorn" */
    const char *name;    /* the pool's, the process group's or the application's */
    const char *setting; /* that limits its workers, such as "pm.max_children" */
    int max_workers, threads;
    mt_way way;
    uint64_t identity, release; /* see mt_wire_hello */
    bool is_irreplaceable;      /* nobody would start another worker, so this one never retires */
} mt_agent_server;

/* Makes this process a worker, after its last fork. Returns NULL, or a sentence on what is not
 * measured, which the status page shows too. */
const char *mt_agent_start(const char *socket_path);

/* Says what the worker is, before its first request. */
void mt_agent_introduce(const mt_agent_server *server);

/* In place of those two, for a worker that cannot be measured: has the status page show that
 * sentence. Calls of mt_agent_open then only repeat it to a new httpd. */
void mt_agent_decline(const char *socket_path, const mt_agent_server *server, const char *sentence);

/* Names a request until it is closed, and nothing after that. 0 is no request. */
typedef uint64_t mt_handle;

/* A request begins, and this thread carries it. `ticket` is NULL if it brought none. Returns 0 if
 * it is not measured. */
mt_handle mt_agent_open(const char *ticket);

/* From now on this thread carries that request, which is charged with what the thread does. Returns
 * the one that it carried before. Several threads can carry one, and each must switch away before
 * it ends. */
mt_handle mt_agent_switch(mt_handle handle);
mt_handle mt_agent_current(void);

/* In a thread that a request has started: charges it to that request until either ends, or the
 * thread switches. The agent calls this itself for pthread_create, so an adapter need do so only
 * where its interpreter reuses native threads. */
void mt_agent_begin_thread(mt_handle creator);

/* Work for that request has been queued, or waits for its turn. Until as many releases have come,
 * threads can switch to it even if it is closed, for a few seconds. Returns false if it is over. */
bool mt_agent_hold(mt_handle handle);
void mt_agent_release(mt_handle handle);

/* The server has finished the request; this stops it too. Its record is sent as soon as nothing
 * carries or holds it. Returns true, once, if the worker has passed MemTrackRetire and must now end
 * as its server lets it. */
__attribute__((warn_unused_result)) bool mt_agent_close(mt_handle handle, int status);

/* Each of the following is about the request that this thread carries, if there is one. */

/* What the application calls it. */
void mt_agent_name(const char *route);

/* Its response is about to end while its work goes on, so httpd is to wait for the record. */
void mt_agent_linger(void);

/* The application has finished it. The interpreter is asked for its figures, so this comes while
 * it still has them. `status` is 0 if it is not known. */
void mt_agent_stop(int status);
bool mt_agent_has_stopped(void);

/* The worker is about to end because its server wants it to, which is no death. Nothing is sent
 * afterwards. Safe in a signal handler; exit() calls it too. */
void mt_agent_say_goodbye(void);

#endif
