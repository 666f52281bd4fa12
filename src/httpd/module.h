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

/* An observer must come before, or after, even the modules that ask to be really first or last. */
enum { MT_BEFORE_ALL = APR_HOOK_REALLY_FIRST - 10, MT_AFTER_ALL = APR_HOOK_REALLY_LAST + 10 };

#endif
