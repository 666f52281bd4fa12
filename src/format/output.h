/* Where a format's bytes go: a response in the module, a file in the tool. */
#ifndef MEMTRACK_FORMAT_OUTPUT_H
#define MEMTRACK_FORMAT_OUTPUT_H

#include <stdio.h>

#include <apr_pools.h>

typedef struct {
    void (*write)(void *target, const char *bytes, size_t length);
    void *target;
    apr_pool_t *pool; /* for a format's scratch work */
} mt_output;

/* Write errors stay on the stream, for the caller's ferror. */
mt_output mt_output_to_file(apr_pool_t *pool, FILE *file);

void mt_write(const mt_output *out, const char *bytes, size_t length);
void mt_puts(const mt_output *out, const char *text);

/* APR's conversions, which ignore the locale. It allocates nothing. */
void mt_printf(const mt_output *out, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
