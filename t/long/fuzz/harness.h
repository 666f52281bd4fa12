/* What the fuzz targets share. t/long/test_fuzz.py builds and runs each fuzz_NAME.c. */
#ifndef MT_FUZZ_HARNESS_H
#define MT_FUZZ_HARNESS_H

#include <assert.h>
#include <string.h>

#include <apr_strings.h>

#include "format/output.h"
#include "model/snapshot.h"

/* A target. `text` is its own, and ends with a NUL after `length` bytes. It is also the content of
 * whatever is read through mt_source_read, or from /proc and /sys. mt_fail ends the turn. */
void fuzz(apr_pool_t *pool, char *text, size_t length);

/* An output that reads its bytes, so that the sanitizers check them. */
mt_output discarding_output(apr_pool_t *pool);

bool is_printable(const char *text);

/* Does with routes from outside what the memtrack command does. */
void merge_and_show(apr_pool_t *pool, const mt_snapshot *snapshot);

#endif
