/* Functions and lines for a profile that the status handler shows. */
#ifndef MEMTRACK_HTTPD_STATUS_LINES_H
#define MEMTRACK_HTTPD_STATUS_LINES_H

#include "model/profile.h"

/* A copy with the collector's answers. It waits a few seconds for those that are still to come. */
mt_profile *mt_status_with_lines(mt_profile *profile);

#endif
