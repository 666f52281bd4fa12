/* What the parent and its children both know of the server. */
#ifndef MEMTRACK_HTTPD_SERVER_H
#define MEMTRACK_HTTPD_SERVER_H

#include "httpd/module.h"

#include <ap_mpm.h>

#include "store/segment.h"

/* NULL if it could not be made, and then the module does nothing. */
extern const mt_segment *mt_shared;

/* Not always getppid(): under mpm-itk, a request is served by a fork of a child. */
extern pid_t mt_parent_pid;

/* The MPM's answer, or 0 if it has none. */
int mt_mpm_number(int query);

#endif
