/* A snapshot as pages for people. */
#ifndef MEMTRACK_HTML_PAGE_H
#define MEMTRACK_HTML_PAGE_H

#include "html/context.h"

/* The whole document. Its links are queries, relative to the address that it is served from. */
void mt_html_page(const mt_output *out, const mt_page *page);

/* A document that says what went wrong, and links to `back`. */
void mt_html_problem(const mt_output *out, const char *message, const char *back);

#endif
