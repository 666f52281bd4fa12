/* What a finished request did to its child's size, as the kernel sees it. */
#ifndef MEMTRACK_HTTPD_SIZE_H
#define MEMTRACK_HTTPD_SIZE_H

#include "httpd/request.h"
#include "store/table.h"

enum { MT_MODEST_BYTES = 64 << 10 };

/* A request like this cannot have moved the size by much. */
static inline bool mt_is_modest(const mt_meter *meter)
{
    return mt_meter_peak(meter) < MT_MODEST_BYTES && !meter->grows && !meter->releases;
}

/* Sets the record's size, its two deltas, and what they add to its grows and releases. Returns
 * whether it ran alone and left the child markedly larger. */
bool mt_size_measure(mt_request *request);

/* Once a record with a fresh size is stored: remembers the child and the request if they are the
 * largest so far. `row` is the record's, and is pinned. */
void mt_size_follow(const mt_request *request, const mt_row *row);

#endif
