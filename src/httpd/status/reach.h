/* Keeps the status page within reach on a site that takes every path, as WordPress's rewrite rules
 * and "ProxyPass /" do. Every other module still has its say: whatever refuses the request or
 * redirects the client stands. Only handing the request to an application is undone. */
#ifndef MEMTRACK_HTTPD_STATUS_REACH_H
#define MEMTRACK_HTTPD_STATUS_REACH_H

#include "httpd/module.h"

/* Hooks, before all others. */
int mt_status_keep_path(request_rec *r);
int mt_status_keep_handler(request_rec *r);

#endif
