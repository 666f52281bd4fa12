/* A worker's connection to the collector. Nothing here waits, allocates or raises a signal, and
 * what cannot be sent at once is dropped. Every call but the first and the last is made
 * between mt_enter and mt_leave, from any thread. */
#ifndef MEMTRACK_AGENT_LINK_H
#define MEMTRACK_AGENT_LINK_H

#include "base/wire.h"

/* Once in each worker. It tries to connect, and says nothing yet. */
void mt_link_start(const char *socket_path);

/* From now on each connection begins with this. Its count of requests follows the records. */
void mt_link_introduce(const mt_wire_hello *hello);

/* At each request. Now and then it makes sure that the connection is still there, since httpd stops
 * giving tickets to a backend from which it hears nothing. Returns whether there is one. */
bool mt_link_check(int64_t now);

/* Counts the connections made. A new collector may know nothing of what an earlier one was told. */
int64_t mt_link_connections(void);

/* Reads the worker's size, which the following messages carry. */
mt_process_size mt_link_read_size(void);

/* At a request's end, after that reading. `running` counts the requests that the worker has, this
 * one included. The following messages carry the highest of each. */
void mt_link_raise_marks(int64_t peak_bytes, int running);

/* Sends a message with this body. Returns whether it went. */
bool mt_link_send(mt_wire_type type, const void *body, size_t size);

/* How full the queue of unread messages is. */
int mt_link_queue_percent(void);

/* For a signal handler that may have interrupted a call above: sends a message that has no body,
 * without the lock, if there is a connection. */
void mt_link_send_unlocked(mt_wire_type type);

#endif
