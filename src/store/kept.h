/* What each row keeps, summed over the balances of the children alive now. */
#ifndef MEMTRACK_STORE_KEPT_H
#define MEMTRACK_STORE_KEPT_H

#include "store/segment.h"

typedef struct {
    int64_t bytes[MT_KEPT_KINDS];
    int64_t total_bytes, child_max_bytes;
} mt_kept_sum;

/* One sum for each of the first `rows` rows. Bytes without a subtotal of their own, and those of a
 * route that has lost its row, go to "(other)". */
mt_kept_sum *mt_kept_sums(const mt_segment *segment, uint32_t rows, apr_pool_t *pool);

/* Sets what the route keeps, and what the growth rule says of it. */
void mt_kept_read(const mt_row *row, const mt_kept_sum *kept, apr_time_t now, mt_route *route);

/* The parent's tick: adds the present sizes of the server and the children, and what each route
 * keeps, to their histories. */
void mt_segment_add_history(const mt_segment *segment, apr_time_t now, apr_pool_t *pool);

#endif
