/* From a snapshot's measurements to conclusions in plain words. */
#ifndef MEMTRACK_MODEL_FINDINGS_CONCLUDE_H
#define MEMTRACK_MODEL_FINDINGS_CONCLUDE_H

#include "model/snapshot.h"

/* Works out the parent's verdict, the growth of parent and children, sizing, the findings, and the
 * server's verdict and summary. Call it once, on every route, before any view is applied. The
 * routes must be concluded already. */
void mt_snapshot_conclude(mt_snapshot *snapshot, apr_pool_t *pool);

#endif
