#include "format/output.h"

#include <string.h>

#include <apr_lib.h>

typedef struct {
    apr_vformatter_buff_t cursor; /* first, since APR hands back only this */
    const mt_output *out;
    char bytes[512];
} formatter;

static void write_to_file(void *file, const char *bytes, size_t length)
{
    (void)fwrite(bytes, 1, length, file);
}

mt_output mt_output_to_file(apr_pool_t *pool, FILE *file)
{
    return (mt_output){write_to_file, file, pool};
}

void mt_write(const mt_output *out, const char *bytes, size_t length)
{
    out->write(out->target, bytes, length);
}

void mt_puts(const mt_output *out, const char *text)
{
    mt_write(out, text, strlen(text));
}

static int flush(apr_vformatter_buff_t *cursor)
{
    formatter *self = (formatter *)cursor;
    mt_write(self->out, self->bytes, (size_t)(cursor->curpos - self->bytes));
    cursor->curpos = self->bytes;
    return 0;
}

void mt_printf(const mt_output *out, const char *format, ...)
{
    formatter self;
    self.cursor = (apr_vformatter_buff_t){self.bytes, self.bytes + sizeof self.bytes};
    self.out = out;
    va_list arguments;
    va_start(arguments, format);
    apr_vformatter(flush, &self.cursor, format, arguments);
    va_end(arguments);
    flush(&self.cursor);
}
