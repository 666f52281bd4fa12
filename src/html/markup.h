/* Writing HTML: templates that escape by default, and the frame that every page shares.
 *
 * The frame's Content-Security-Policy allows its own style sheet and script (htdocs/) and nothing
 * else, so markup carries no style attributes. Proportions are drawn with SVG attributes. */
#ifndef MEMTRACK_HTML_MARKUP_H
#define MEMTRACK_HTML_MARKUP_H

#include "format/output.h"
#include "base/measures.h"

/* Writes `markup` as it is, and each %s as text that is safe in an element or a quoted attribute.
 * It also takes %%, %d, %f with a precision, and APR_INT64_T_FMT. It allocates nothing.
 *
 * Text comes out as ASCII. Valid UTF-8, percent-encoded or not, shows as its characters, except
 * controls and those that are invisible or change the direction of writing. These and invalid
 * bytes show percent-encoded. NULL shows as a dash. */
void mt_html(const mt_output *out, const char *markup, ...) __attribute__((format(printf, 2, 3)));

enum { MT_HTML_LONG_WORD = 20 };

/* Text, in which a word longer than that may wrap at its separators, such as a path's slashes. */
void mt_html_wrapped(const mt_output *out, const char *text);

/* A thin bar, as wide as its container when `value` is `whole`. Nothing for a hundredth or less. */
void mt_html_bar(const mt_output *out, int64_t value, int64_t whole);

/* Everything up to and including <body>. The policy is in it, for pages that are saved as files. */
void mt_html_begin(const mt_output *out, const char *title);
void mt_html_end(const mt_output *out);

/* The SHA-256 by which a policy names an inline style sheet or script, in base 64. */
const char *mt_html_digest(apr_pool_t *pool, const char *text);

/* The value of the Content-Security-Policy header that goes with the frame. */
const char *mt_html_policy(apr_pool_t *pool);

#endif
