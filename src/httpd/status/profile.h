/* The profile's share of the status handler. */
#ifndef MEMTRACK_HTTPD_STATUS_PROFILE_H
#define MEMTRACK_HTTPD_STATUS_PROFILE_H

#include "html/page.h"
#include "httpd/module.h"

/* mt_page.write_profile, for a page whose `profile` is the request_rec. */
void mt_status_write_profile(const mt_output *out, const mt_page *page);

/* Answers ?pprof. `route_id` is NULL for every route. */
int mt_status_send_pprof(request_rec *r, const char *route_id, const mt_output *out);

/* The action "profile". Returns NULL, or what is wrong with the form. */
const char *mt_status_demand_profile(request_rec *r, const apr_table_t *form);

#endif
