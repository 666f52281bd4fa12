/* Reading a request to the status handler, and answering it. */
#ifndef MEMTRACK_HTTPD_STATUS_ANSWER_H
#define MEMTRACK_HTTPD_STATUS_ANSWER_H

#include <stdbool.h>

#include "format/output.h"
#include "httpd/module.h"

#define MT_PLAIN_TEXT "text/plain; charset=utf-8"
#define MT_HTML_TEXT "text/html; charset=utf-8"

/* An output to the client. The caller destroys its pool, which has an allocator of its own so that
 * no free list keeps a big snapshot in this child. */
bool mt_status_open_output(mt_output *out, request_rec *r);

/* Whether a browser asks, on behalf of a person. */
bool mt_status_wants_html(const request_rec *r);

/* Answers with `status` and one line of plain text. A browser gets a page with a way back. */
int mt_status_say(request_rec *r, int status, const char *message);

/* The query's parameters, decoded. The last of a name counts, and a bare name's value is empty. */
apr_table_t *mt_status_query(const request_rec *r);

#endif
