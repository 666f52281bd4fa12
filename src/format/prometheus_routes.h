/* The part of ?prometheus that has series for each route. */
#ifndef MEMTRACK_FORMAT_PROMETHEUS_ROUTES_H
#define MEMTRACK_FORMAT_PROMETHEUS_ROUTES_H

#include "format/output.h"
#include "model/snapshot.h"

/* `limit` is as for mt_prometheus_write. */
void mt_prometheus_write_routes(const mt_output *out, const mt_list *routes, int64_t limit);

#endif
