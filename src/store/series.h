/* A size over time, in 64 points. When they are full the step doubles, until they span a day. */
#ifndef MEMTRACK_STORE_SERIES_H
#define MEMTRACK_STORE_SERIES_H

#include "model/snapshot.h"
#include "store/shared.h"

enum {
    MT_SERIES_POINTS = 64,
    MT_SERIES_FIRST_STEP = 10 /* seconds: how often httpd runs the parent's monitor hook */
};

/* Empty when `count` is 0. It has one writer: the parent, or for backends the collector. */
typedef struct {
    mt_word start;
    _Atomic uint32_t doublings, count;
    _Atomic int32_t kibibytes[MT_SERIES_POINTS];
} mt_series;

/* The first size in each step is the one that stays. */
void mt_series_add(mt_series *series, int64_t time, int64_t bytes);

mt_history mt_series_read(const mt_series *series, apr_pool_t *pool);

#endif
