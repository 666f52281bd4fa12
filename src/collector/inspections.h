/* Stores what workers send about inspections, and logs each holder that is found to grow. */
#ifndef MEMTRACK_COLLECTOR_INSPECTIONS_H
#define MEMTRACK_COLLECTOR_INSPECTIONS_H

#include "collector/duty.h"

/* For httpd's children. */
extern const mt_duty mt_inspections_duty;

/* Applies a validated part, which it may modify. `worker` is NULL for a child of httpd. */
void mt_inspection_take(const mt_collector *collector, mt_inspection_part *part,
                        const mt_worker *worker);

#endif
