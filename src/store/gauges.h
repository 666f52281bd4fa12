/* Named numbers that applications and modules publish. The latest value of each stays. */
#ifndef MEMTRACK_STORE_GAUGES_H
#define MEMTRACK_STORE_GAUGES_H

#include "model/snapshot.h"
#include "store/shared.h"

enum { MT_GAUGES = 32, MT_GAUGE_NAME_SIZE = 32 };

/* A name takes the first free index, and keeps it until the names are emptied. */
typedef struct {
    _Atomic uint64_t hashes[MT_GAUGES];
    char names[MT_GAUGES][MT_GAUGE_NAME_SIZE];
} mt_gauge_names;

typedef struct {
    _Atomic uint32_t present; /* a bit for each index */
    _Atomic double values[MT_GAUGES];
} mt_gauge_values;

/* False if the value is not finite, the name is not 1 to 31 letters, digits and "_-.", or the table
 * is full. */
bool mt_gauge_set(mt_gauge_names *names, mt_gauge_values *values, const char *name, double value);

/* Sets those that are present in `from`. */
void mt_gauges_copy(mt_gauge_values *to, const mt_gauge_values *from);

/* A list of mt_gauge. */
mt_list *mt_gauges_read(const mt_gauge_names *names, const mt_gauge_values *values,
                        apr_pool_t *pool);

void mt_gauge_names_empty(mt_gauge_names *names);

#endif
