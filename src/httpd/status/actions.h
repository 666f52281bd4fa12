/* What a POST to the status page can do. */
#ifndef MEMTRACK_HTTPD_STATUS_ACTIONS_H
#define MEMTRACK_HTTPD_STATUS_ACTIONS_H

#include "httpd/module.h"

int mt_status_act(request_rec *r);

#endif
