/* The agents' socket. The parent holds it across reloads, so that no agent finds it missing. */
#ifndef MEMTRACK_HTTPD_BACKENDS_SOCKET_H
#define MEMTRACK_HTTPD_BACKENDS_SOCKET_H

#include "httpd/module.h"
#include "model/snapshot.h"

/* The directive MemTrackAgents. */
const char *mt_agents_configure(cmd_parms *cmd, void *scope, int count, char *const words[]);

/* A post_config hook, before mod_wsgi's forks its daemons. */
int mt_agents_socket_open(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s);

/* NULL if it is off, or could not be opened. */
const char *mt_agents_socket_path(void);

/* In any process but the collector, so that no application can pose as that. */
void mt_agents_socket_close(void);

/* Adds why there is none, unless that is on purpose. */
void mt_agents_socket_add_notices(mt_list **notices, apr_pool_t *pool);

/* Sets the `admission` of each mt_backend whose workers the socket would refuse. */
void mt_agents_socket_explain(mt_list *backends, apr_pool_t *pool);

#endif
