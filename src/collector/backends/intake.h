/* Validates and applies an agent's messages. Every byte is untrusted: an agent can change what is
 * said of its own worker, and of the requests whose tickets it holds, and nothing else. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_INTAKE_H
#define MEMTRACK_COLLECTOR_BACKENDS_INTAKE_H

#include <sys/types.h>

#include "collector/duty.h"

/* The other end of one connection. */
typedef struct {
    pid_t pid; /* pid and user are from SO_PEERCRED; the pid is 0 across pid namespaces */
    uid_t user;
    mt_worker *worker; /* from its hello until its goodbye */
    uint64_t worker_id;
    mt_ticket_id unsettled;   /* a request that may yet be renamed, and whose samples come next */
    apr_time_t waiting_since; /* the caller zeroes it whenever the socket is drained */
    bool has_spoken;
    bool is_master;    /* it has no worker, and sends dismissals */
    bool is_dismissed; /* the collector is closing the connection, so that is no death */
} mt_agent;

/* `size` is as it was sent, even if that is more than fits. A message that makes no sense is
 * counted as refused. Returns false if the connection is to be closed. */
bool mt_agent_receive(const mt_collector *collector, mt_agent *agent, mt_wire_message *message,
                      size_t size);

/* Call it before reading each message. True while the next ones are samples of a request that httpd
 * has not finished and may still rename. They then stay in the socket, for up to 0.5 s. */
bool mt_agent_must_wait(const mt_collector *collector, mt_agent *agent);

/* The connection has ended. */
void mt_agent_leave(const mt_collector *collector, mt_agent *agent);

#endif
