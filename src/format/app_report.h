/* Reads the Memtrack-Report header, which is an RFC 8941 dictionary. */
#ifndef MEMTRACK_FORMAT_APP_REPORT_H
#define MEMTRACK_FORMAT_APP_REPORT_H

#include "model/snapshot.h"

enum { MT_LONGEST_APP_REPORT = 4096 };

typedef struct {
    const char *name;
    int64_t depth, count;
    mt_span_figures figures;
} mt_reported_span;

typedef struct {
    const char *route;                /* NULL unless it names one */
    int64_t values[MT_MEASURE_COUNT]; /* absent, except for the application's measures */
    mt_list *gauges;                  /* mt_gauge */
    mt_list *spans;                   /* mt_reported_span, parents first */
} mt_app_report;

/* False if the text is too long or malformed, or a member that we know has the wrong type or is
 * negative. Members and parameters that we do not know are passed over. */
bool mt_app_report_parse(const char *text, mt_app_report *report, apr_pool_t *pool);

#endif
