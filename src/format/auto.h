/* The snapshot as "Key: value" lines, in the manner of mod_status. */
#ifndef MEMTRACK_FORMAT_AUTO_H
#define MEMTRACK_FORMAT_AUTO_H

#include "format/output.h"
#include "model/snapshot.h"

void mt_auto_write(const mt_output *out, const mt_snapshot *snapshot);

#endif
