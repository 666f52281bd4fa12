/* The status handler: one snapshot, handed to one renderer. */
#ifndef MEMTRACK_HTTPD_STATUS_HANDLER_H
#define MEMTRACK_HTTPD_STATUS_HANDLER_H

#include "httpd/module.h"

int mt_status_handler(request_rec *r);

#endif
