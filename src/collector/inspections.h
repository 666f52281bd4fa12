/* Takes in what workers tell about inspections, and logs each holder that is found to grow. */
#ifndef MEMTRACK_COLLECTOR_INSPECTIONS_H
#define MEMTRACK_COLLECTOR_INSPECTIONS_H

#include "collector/duty.h"

/* For httpd's children. */
extern const mt_duty mt_inspections_duty;

/* A sound part from an agent's worker, or with NULL from a child. It is changed. */
void mt_inspection_take(const mt_collector *collector, mt_inspection_part *part,
                        const mt_worker *worker);

#endif
