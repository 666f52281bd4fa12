/* httpd's core headers, and the module record, for every file that talks to httpd. */
#ifndef MEMTRACK_HTTPD_MODULE_H
#define MEMTRACK_HTTPD_MODULE_H

#include <apr_strings.h>
#include <httpd.h>
#include <http_config.h>
#include <http_core.h>
#include <http_log.h>
#include <http_protocol.h>

#pragma GCC visibility push(default)
APLOG_USE_MODULE(memtrack);
#pragma GCC visibility pop

#endif
