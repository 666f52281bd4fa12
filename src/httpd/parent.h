/* The parent's duties: the segment, its own size at each reload, and watching its children. */
#ifndef MEMTRACK_HTTPD_PARENT_H
#define MEMTRACK_HTTPD_PARENT_H

#include "httpd/server.h"

#include <mpm_common.h>

int mt_parent_start(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s);
void mt_parent_child_status(server_rec *s, pid_t pid, ap_generation_t generation, int slot,
                            mpm_child_status status);
int mt_parent_monitor(apr_pool_t *pool, server_rec *s);

/* In a fork of the parent that is to have no part in the segment. */
void mt_parent_disown(void);

#endif
