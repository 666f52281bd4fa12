/* A request's life: when its account opens, which thread charges it, and when it closes. */
#ifndef MEMTRACK_HTTPD_LIFE_H
#define MEMTRACK_HTTPD_LIFE_H

#include "httpd/request.h"

/* mt_account_events. */
void mt_request_grew(mt_account *account);
void mt_requests_close_ended(void);

/* For a process that is exiting: records this thread's request if it has been answered and logged.
 * Returns whether it did. */
bool mt_request_close_answered(void);

/* For a child that is ending: whether this thread is in the middle of a request. That then stays
 * listed as running, for the parent to find. */
bool mt_request_cut_short(void);

/* Hooks, in the order in which they run. */
int mt_connection_process(conn_rec *c);
int mt_request_create(request_rec *r);
int mt_request_begin(request_rec *r);
int mt_request_handle(request_rec *r);
int mt_request_switch_protocol(conn_rec *c, request_rec *r, server_rec *s, const char *protocol);
void mt_connection_suspend(conn_rec *c, request_rec *r);
void mt_connection_resume(conn_rec *c, request_rec *r);
int mt_request_log(request_rec *r);

#endif
