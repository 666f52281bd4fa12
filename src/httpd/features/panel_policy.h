/* Lets the panel's style sheet, and nothing else, through a site's Content-Security-Policy. */
#ifndef MEMTRACK_HTTPD_FEATURES_PANEL_POLICY_H
#define MEMTRACK_HTTPD_FEATURES_PANEL_POLICY_H

#include "httpd/module.h"

/* Changes the policies in the response's headers, so it must come after mod_headers. */
void mt_panel_amend_policies(request_rec *r);

#endif
