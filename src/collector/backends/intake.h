/* What an agent's messages mean. Every byte of them may be hostile: an agent can change what is
 * said of its own worker, and of the requests whose tickets it holds, and nothing else. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_INTAKE_H
#define MEMTRACK_COLLECTOR_BACKENDS_INTAKE_H

#include <sys/types.h>

#include "collector/duty.h"

/* The other end of one connection. */
typedef struct {
    pid_t pid; /* these two are the kernel's word; the pid is 0 from another namespace */
    uid_t user;
    mt_worker *worker; /* from its hello until its goodbye */
    uint64_t worker_id;
    mt_ticket_id unsettled;   /* whose samples come next, if its response can rename it */
    apr_time_t waiting_since; /* set this to 0 whenever all that it has sent is read */
    bool has_spoken;
    bool is_master;    /* it has no worker, and sends dismissals */
    bool is_dismissed; /* it is the collector that ends the connection */
} mt_agent;

/* `size` is as it was sent, even if that is more than fits. A message that makes no sense is
 * counted as refused. Returns false if the connection is to be closed. */
bool mt_agent_receive(const mt_collector *collector, mt_agent *agent, mt_wire_message *message,
                      size_t size);

/* Asked before each message is read. httpd needs a moment to finish a request whose response can
 * rename it, and meanwhile that request's samples stay in the socket. */
bool mt_agent_must_wait(const mt_collector *collector, mt_agent *agent);

/* The connection has ended. */
void mt_agent_leave(const mt_collector *collector, mt_agent *agent);

#endif
