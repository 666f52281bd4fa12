/* The verdict and a few sizes as JSON, for a monitor that polls. */
#ifndef MEMTRACK_FORMAT_HEALTH_H
#define MEMTRACK_FORMAT_HEALTH_H

#include "format/output.h"
#include "model/snapshot.h"

/* The snapshot is concluded, and holds every route. */
void mt_health_write(const mt_output *out, const mt_snapshot *snapshot);

#endif
