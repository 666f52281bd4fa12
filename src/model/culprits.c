#include "model/culprits.h"

#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "model/schema.h"

static const char *location_of(const mt_frame *frame, apr_pool_t *pool)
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

int mt_culprit_from_frames(mt_culprit *culprit, const mt_frame *frames, int depth,
                           const apr_array_header_t *own_paths, apr_pool_t *pool)
{
    mt_code_place *places = apr_palloc(pool, (size_t)depth * sizeof *places);
    mt_package *packages = apr_palloc(pool, (size_t)depth * sizeof *packages);
    for (int i = 0; i < depth; i++) {
        places[i] = mt_frame_paths(&frames[i]);
        packages[i] = mt_package_of(&places[i], own_paths, pool);
        packages[i].rank = mt_frame_is_helper(&frames[i]) ? MT_PLATFORM_CODE : packages[i].rank;
    }
    int blamed = mt_blame(places, packages, depth);
    for (int i = 0; i < depth; i++) {
        mt_call call = {location_of(&frames[i], pool), frames[i].function, packages[i].name};
        *(mt_call *)mt_list_add(pool, &culprit->stack, &mt_call_schema) = call;
        if (i == blamed) {
            culprit->location = call.location;
            culprit->function = call.function;
            culprit->package = call.package;
            culprit->package_kind = call.package ? packages[i].kind : NULL;
        }
    }
    return blamed;
}

const mt_culprit *mt_first_culprit(const mt_route *route, mt_evidence_kind kind)
{
    MT_EACH (const mt_culprit, culprit, route->culprits) {
        if (culprit->kind == kind && culprit->location) {
            return culprit;
        }
    }
    return NULL;
}

const char *mt_culprit_words(apr_pool_t *pool, const mt_culprit *culprit)
{
    const char *package = culprit->package, *kind = culprit->package_kind;
    const char *whose =
        package ? apr_psprintf(pool, " in the %s %s", kind ? kind : "package", package) : "";
    const char *end = strrchr(culprit->location, ':');
    if (end && apr_isdigit(end[1])) {
        return apr_pstrcat(pool, "at ", apr_filepath_name_get(culprit->location), whose, NULL);
    }
    /* A function without a name goes by an offset, which tells a reader nothing. */
    if (culprit->function && package && !strstr(culprit->function, "+0x")) {
        return apr_pstrcat(pool, "in ", culprit->function, "()", whose, NULL);
    }
    return package ? whose + 1 : apr_pstrcat(pool, "in ", culprit->location, NULL);
}
