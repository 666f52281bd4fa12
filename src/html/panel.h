/* A request's trace as a panel inside somebody else's page. */
#ifndef MEMTRACK_HTML_PANEL_H
#define MEMTRACK_HTML_PANEL_H

#include "format/output.h"
#include "model/snapshot.h"

/* One <memtrack-panel> element, in ASCII and without script. Its content is in a shadow tree, so
 * no style passes between it and the page. It may follow </html>. */
void mt_html_panel(const mt_output *out, const mt_trace *trace);

/* The hash by which a Content-Security-Policy can allow the panel's style sheet. */
const char *mt_html_panel_digest(apr_pool_t *pool);

#endif
