/* A profile summed by module, line, kind and the like. */
#ifndef MEMTRACK_MODEL_PROFILE_GROUPS_H
#define MEMTRACK_MODEL_PROFILE_GROUPS_H

#include "model/profile.h"

/* X(constant, name, title). Names are released. */
#define MT_FACETS(X)                                     \
    X(MT_FACET_MODULE, "module", "Module")               \
    X(MT_FACET_PACKAGE, "package", "Package")            \
    X(MT_FACET_FILE, "file", "File")                     \
    X(MT_FACET_LOCATION, "location", "Location")         \
    X(MT_FACET_FUNCTION, "function", "Function")         \
    X(MT_FACET_INNERMOST, "innermost", "Innermost call") \
    X(MT_FACET_LIBRARY, "library", "Library")            \
    X(MT_FACET_SCRIPT, "script", "Script")               \
    X(MT_FACET_KIND, "kind", "Kind")                     \
    X(MT_FACET_CLASS, "class", "Class")                  \
    X(MT_FACET_SIZE, "size", "Size")                     \
    X(MT_FACET_ROUTE, "route", "Route")                  \
    X(MT_FACET_HANDLER, "handler", "Handler")            \
    X(MT_FACET_VHOST, "vhost", "Virtual host")           \
    X(MT_FACET_STRING, "string", "String")

typedef enum {
#define X(constant, name, title) constant,
    MT_FACETS(X)
#undef X
        MT_FACET_COUNT
} mt_facet;

extern const char *const mt_facet_names[MT_FACET_COUNT + 1]; /* ends with NULL */
extern const char *const mt_facet_titles[MT_FACET_COUNT];

/* What to sum by: one facet, or a combination. */
typedef struct {
    int count;
    mt_facet facets[MT_FACET_COUNT];
} mt_breakdown;

typedef struct {
    const char *name;                  /* the parts, joined */
    const char *parts[MT_FACET_COUNT]; /* one for each facet of the breakdown */
    int64_t amounts[MT_AMOUNT_COUNT];
} mt_group;

/* The frame to blame, as mt_blame chooses it among those that are no helper: the user's own line
 * where there is one. NULL for a site without a stack. */
const mt_frame *mt_site_culprit(const mt_site *site);

/* The site's module, location and so on. NULL only for a string or a class that it lacks. */
const char *mt_site_facet(apr_pool_t *pool, const mt_site *site, mt_facet facet);

/* Whether that facet contains `text`, in any case. A module or a package may be that of any frame,
 * since the code that was asked for often has a library allocate for it. */
bool mt_site_matches(apr_pool_t *pool, const mt_site *site, mt_facet facet, const char *text);

/* The groups (mt_group), the largest `order` first, whatever its sign. Ties go to the group with
 * more bytes at the peak, then more allocated, then by name. */
apr_array_header_t *mt_profile_groups(const mt_profile *profile, const mt_breakdown *by,
                                      mt_amount order);

/* An amount without its sign; 0 for MT_ABSENT. */
int64_t mt_magnitude(int64_t amount);

#endif
