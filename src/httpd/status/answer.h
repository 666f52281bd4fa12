/* Reading a request to the status handler, and answering it. */
#ifndef MEMTRACK_HTTPD_STATUS_ANSWER_H
#define MEMTRACK_HTTPD_STATUS_ANSWER_H

#include <stdbool.h>

#include "format/output.h"
#include "httpd/module.h"

#define MT_PLAIN_TEXT "text/plain; charset=utf-8"

/* An output to the client. The caller destroys its pool, which has an allocator of its own so that
 * no free list keeps a big snapshot in this child. */
bool mt_status_open_output(mt_output *out, request_rec *r);

/* Answers with `status` and one line of plain text. */
int mt_status_say(request_rec *r, int status, const char *message);

/* Decodes a query or a form into its parameters; the last of a name counts. A value that does not
 * decode stays as it came. */
apr_table_t *mt_parse_parameters(apr_pool_t *pool, const char *encoded);

#endif
