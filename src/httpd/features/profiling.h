/* Which requests are profiled, for memory and for CPU time. */
#ifndef MEMTRACK_HTTPD_FEATURES_PROFILING_H
#define MEMTRACK_HTTPD_FEATURES_PROFILING_H

#include "base/sample.h"

/* In a child, before its probes start. */
void mt_profiling_start(void);

/* Hooks for when a request has its virtual host's settings, and those of its own sections. */
void mt_profiling_register(void);

/* For mt_account_events. */
void mt_profiling_describe(const char *text, size_t length, bool shows_content,
                           char label[MT_LABEL_SIZE]);

#endif
