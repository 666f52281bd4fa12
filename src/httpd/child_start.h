/* Sets a new child up: its slot in the segment, and its probes. */
#ifndef MEMTRACK_HTTPD_CHILD_START_H
#define MEMTRACK_HTTPD_CHILD_START_H

#include "httpd/module.h"

void mt_child_start(apr_pool_t *pchild, server_rec *s);

#endif
