#include "model/culprits.h"

#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "model/profile_groups.h"
#include "model/schema.h"

const char *mt_frame_location(apr_pool_t *pool, const mt_frame *frame)
{
    if (frame->file) {
        return frame->line > 0
                   ? apr_psprintf(pool, "%s:%" APR_INT64_T_FMT, frame->file, frame->line)
                   : frame->file;
    }
    if (!frame->function) {
        return mt_frame_place(pool, frame);
    }
    return mt_frame_is_nameless(pool, frame)
               ? frame->function
               : apr_pstrcat(pool, apr_filepath_name_get(frame->binary->path), ":", frame->function,
                             NULL);
}

const mt_frame *mt_culprit_from_site(mt_culprit *culprit, const mt_site *site, apr_pool_t *pool)
{
    const mt_frame *blamed = mt_site_culprit(site);
    for (int i = 0; i < site->depth; i++) {
        const mt_frame *frame = site->frames[i];
        mt_call call = {mt_frame_location(pool, frame), frame->function, frame->package.name};
        *(mt_call *)mt_list_add(pool, &culprit->stack, &mt_call_schema) = call;
        if (frame == blamed) {
            culprit->location = call.location;
            culprit->function = call.function;
            culprit->package = call.package;
            culprit->package_kind = call.package ? frame->package.kind : NULL;
        }
    }
    return blamed;
}

const mt_culprit *mt_first_culprit(const mt_route *route, mt_sample_kind kind)
{
    MT_EACH (const mt_culprit, culprit, route->culprits) {
        if (culprit->kind == kind && culprit->location) {
            return culprit;
        }
    }
    return NULL;
}

static const char *place_words(apr_pool_t *pool, const mt_culprit *culprit)
{
    const char *package = culprit->package, *kind = culprit->package_kind;
    const char *whose =
        package ? apr_psprintf(pool, " in the %s %s", kind ? kind : "package", package) : "";
    const char *end = strrchr(culprit->location, ':');
    if (end && apr_isdigit(end[1])) {
        return apr_pstrcat(pool, "at ", apr_filepath_name_get(culprit->location), whose, NULL);
    }
    /* A function without a symbol is named by its offset, which tells a reader nothing. */
    if (culprit->function && package && !strstr(culprit->function, "+0x")) {
        return apr_pstrcat(pool, "in ", culprit->function, "()", whose, NULL);
    }
    return package ? whose + 1 : apr_pstrcat(pool, "in ", culprit->location, NULL);
}

const char *mt_culprit_words(apr_pool_t *pool, const mt_culprit *culprit)
{
    const char *place = place_words(pool, culprit);
    return culprit->holder ? apr_psprintf(pool, "into %s, %s%s", culprit->holder,
                                          culprit->stores ? "" : "with objects made ", place)
                           : place;
}
