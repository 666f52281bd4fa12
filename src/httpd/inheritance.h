/* What a fork of the parent or of the collector keeps. Other modules fork daemons that run other
 * users' code, so a fork handler takes away whatever the new process has no use for.
 *
 *   The collector       keeps everything.
 *   A child             keeps the segment, the doorbell and the state's folder.
 *   Any other process   keeps nothing. */
#ifndef MEMTRACK_HTTPD_INHERITANCE_H
#define MEMTRACK_HTTPD_INHERITANCE_H

#include "httpd/module.h"

/* The open_logs hook, which comes before there is anything to inherit. */
int mt_inheritance_watch(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s);

#endif
