/* The parts of a traced request in a backend, such as its templates. The panel needs them before
 * the response ends, so they go to httpd in its headers, in the format of Memtrack-Report.
 *
 * Each function is about the request that this thread carries, and wants the interpreter's lock. */
#ifndef MEMTRACK_AGENT_SPANS_H
#define MEMTRACK_AGENT_SPANS_H

#include "base/numbers.h"

/* What the interpreter has counted so far. */
typedef struct {
    int64_t runs, micros;
} mt_collections;

/* Unless the request is traced, the others do nothing. */
bool mt_spans_are_wanted(void);

void mt_spans_open(const char *name, mt_collections so_far);

/* Closes the innermost. */
void mt_spans_close(mt_collections so_far);

/* Forgets the spans, and returns their headers as lines of "NAME VALUE". The text lasts until the
 * next call. */
const char *mt_spans_take(void);

#endif
