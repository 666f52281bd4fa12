/* The allocation profile's section of the overview and of a route's page. */
#ifndef MEMTRACK_HTML_PROFILE_H
#define MEMTRACK_HTML_PROFILE_H

#include "html/page.h"
#include "model/profile.h"

typedef struct {
    const mt_profile *profile; /* the route's on its page, else the server's */
    int64_t seconds_left;      /* of a profile on demand, or 0 */
    const char *demanded;      /* what that covers: "this route" */
    const char *address;       /* the status page's URL, for the command that finds lines */
    const char *pprof_query;   /* "?pprof", and what narrows it to the route */
} mt_profile_section;

void mt_html_profile(const mt_output *out, const mt_page *page, const mt_profile_section *section);

#endif
