/* How large a child of httpd, or a backend's worker, must be expected to grow. */
#ifndef MEMTRACK_MODEL_FINDINGS_NEEDS_H
#define MEMTRACK_MODEL_FINDINGS_NEEDS_H

#include "model/findings/inquiry.h"

/* Sets `child_bytes`, the route that is most to blame, and what fixing it would save. They stay
 * absent while no child has served a request, since an idle one's size says nothing. */
void mt_size_child(const mt_inquiry *inquiry);

/* Sets `worker_bytes` likewise. */
void mt_size_worker(mt_backend *backend);

/* How many of its largest request a child of httpd may have to hold at once. */
int64_t mt_spikes_per_child(const mt_sizing *sizing);

#endif
