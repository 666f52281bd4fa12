/* The snapshot in Prometheus's text exposition format. */
#ifndef MEMTRACK_FORMAT_PROMETHEUS_H
#define MEMTRACK_FORMAT_PROMETHEUS_H

#include "format/output.h"
#include "model/snapshot.h"

#define MT_PROMETHEUS_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* The snapshot is concluded, and holds every route with totals that never fall. Each metric labels
 * at most `limit` routes, or 100 if that is 0, and sums the rest into (other). */
void mt_prometheus_write(const mt_output *out, const mt_snapshot *snapshot, int64_t limit);

#endif
