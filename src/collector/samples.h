/* Receives the samples that workers send. */
#ifndef MEMTRACK_COLLECTOR_SAMPLES_H
#define MEMTRACK_COLLECTOR_SAMPLES_H

#include "collector/duty.h"

/* A validated sample of any kind, whose route is an mt_row_number. `worker` is the backend's worker
 * that has sent it, and may be NULL for a culprit's. */
void mt_sample_take(const mt_collector *collector, const mt_sample *sample,
                    const mt_worker *worker);

extern const mt_duty mt_samples_duty;

#endif
