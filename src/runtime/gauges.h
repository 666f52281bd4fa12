/* Asks Ruby and Python for their gauges, through functions that are the same in every version. */
#ifndef MEMTRACK_RUNTIME_GAUGES_H
#define MEMTRACK_RUNTIME_GAUGES_H

#include "base/numbers.h"
#include "base/runtime_gauges.h"

/* As a worker starts, since it takes the loader's lock. */
void mt_gauges_find(void);

/* With the interpreter's lock. Each sets those that it can tell, and takes some microseconds. */
typedef void mt_gauge_reader(int64_t gauges[MT_RUNTIME_GAUGE_COUNT]);
mt_gauge_reader mt_ruby_gauges, mt_python_gauges;

#endif
