/* The parent's duties: the segment, its own size at each reload, and watching its children. */
#ifndef MEMTRACK_HTTPD_PARENT_H
#define MEMTRACK_HTTPD_PARENT_H

#include "httpd/module.h"

#include <ap_mpm.h>
#include <mpm_common.h>

#include "store/segment.h"

/* NULL if it could not be made, and then the module does nothing. */
extern const mt_segment *mt_shared;

/* The MPM's answer, or 0 if it has none. */
int mt_mpm_number(int query);

int mt_parent_start(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s);
void mt_parent_child_status(server_rec *s, pid_t pid, ap_generation_t generation, int slot,
                            mpm_child_status status);
int mt_parent_monitor(apr_pool_t *pool, server_rec *s);

#endif
