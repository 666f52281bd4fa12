/* Prometheus's text format. Names are given without their prefix "memtrack_", and `labels` is what
 * stands between the braces. */
#ifndef MEMTRACK_FORMAT_METRICS_H
#define MEMTRACK_FORMAT_METRICS_H

#include "format/output.h"
#include "model/snapshot.h"

/* A metric whose value is a member of some struct. */
typedef struct {
    const char *name, *type, *help;
    size_t offset;
} mt_metric;

/* name="value", escaped. */
const char *mt_metric_label(apr_pool_t *pool, const char *name, const char *value);

/* Once for each metric, before its samples. */
void mt_metric_describe(const mt_output *out, const char *name, const char *type, const char *help);

/* A figure that was not measured has no sample. */
void mt_metric_number(const mt_output *out, const char *name, const char *labels, int64_t value);
void mt_metric_real(const mt_output *out, const char *name, const char *labels, double value);

/* A sample for each mt_gauge, with its name as one more label. */
void mt_metric_gauges(const mt_output *out, const char *name, const char *labels,
                      const mt_list *gauges);

#endif
