/* A short section in mod_status's HTML page, which links to ours. */
#ifndef MEMTRACK_HTTPD_STATUS_SECTION_H
#define MEMTRACK_HTTPD_STATUS_SECTION_H

#include "httpd/module.h"

#include <mod_status.h>

/* status_hook. It adds nothing to ?auto, where extra lines break collectors. */
int mt_status_section(request_rec *r, int flags);

#endif
