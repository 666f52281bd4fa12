/* The features that touch a response. Each registers an output filter, and the hooks that add it
 * where its directive is on. */
#ifndef MEMTRACK_HTTPD_FEATURES_FILTERS_H
#define MEMTRACK_HTTPD_FEATURES_FILTERS_H

#include <httpd.h>

void mt_app_reports_register(void);
void mt_panel_register(void);
void mt_server_timing_register(void);

/* Moves what the application has reported from the response's headers to the request's figures. */
void mt_app_reports_take(request_rec *r);

#endif
