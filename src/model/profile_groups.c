#include "model/profile_groups.h"

#include <stdlib.h>
#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "model/human.h"

#define UNKNOWN "(unknown)"

#define X(constant, name, title) name,
const char *const mt_facet_names[] = {MT_FACETS(X) NULL};
#undef X
#define X(constant, name, title) title,
const char *const mt_facet_titles[] = {MT_FACETS(X)};
#undef X

static const char *module_name(const mt_frame *frame)
{
    return frame && frame->binary ? apr_filepath_name_get(frame->binary->path) : UNKNOWN;
}

static bool is_answerable(const mt_frame *frame, bool needs_binary)
{
    return frame->binary ? !frame->is_helper : frame->file && !needs_binary;
}

static const mt_frame *innermost_answerable(const mt_site *site)
{
    for (int i = 0; i < site->depth; i++) {
        if (is_answerable(site->frames[i], false)) {
            return site->frames[i];
        }
    }
    return site->depth ? site->frames[0] : NULL;
}

static const mt_frame *blamed_frame(const mt_site *site, bool needs_binary)
{
    const mt_frame *frames[MT_PROFILE_DEPTH];
    mt_code_place places[MT_PROFILE_DEPTH];
    mt_package packages[MT_PROFILE_DEPTH];
    int count = 0;
    for (int i = 0; i < site->depth; i++) {
        if (is_answerable(site->frames[i], needs_binary)) {
            frames[count] = site->frames[i];
            places[count] = mt_frame_paths(site->frames[i]);
            packages[count++] = site->frames[i]->package;
        }
    }
    return count ? frames[mt_blame(places, packages, count)] : innermost_answerable(site);
}

const mt_frame *mt_site_culprit(const mt_site *site)
{
    return blamed_frame(site, false);
}

static const char *package_name(const mt_frame *frame)
{
    return frame->package.name                  ? frame->package.name
           : frame->package.rank == MT_OWN_CODE ? "(application)"
                                                : UNKNOWN;
}

static const char *location_name(apr_pool_t *pool, const mt_frame *frame)
{
    if (frame->file) {
        return frame->line ? apr_psprintf(pool, "%s:%" APR_INT64_T_FMT, frame->file, frame->line)
                           : frame->file;
    }
    return mt_frame_is_nameless(pool, frame) || !frame->binary
               ? frame->function
               : apr_psprintf(pool, "%s (%s)", mt_frame_place(pool, frame), frame->function);
}

static const char *code_facet(apr_pool_t *pool, const mt_frame *frame, mt_facet facet)
{
    if (!frame) {
        return UNKNOWN;
    }
    if (facet == MT_FACET_PACKAGE) {
        return package_name(frame);
    }
    if (facet == MT_FACET_FILE) {
        return frame->file ? frame->file : module_name(frame);
    }
    return facet == MT_FACET_FUNCTION ? frame->function : location_name(pool, frame);
}

/* Of the innermost line of any script; NULL for a stack without one. */
static const char *script_facet(apr_pool_t *pool, const mt_site *site, mt_facet facet)
{
    for (int i = 0; i < site->depth; i++) {
        if (!site->frames[i]->binary && site->frames[i]->file) {
            return code_facet(pool, site->frames[i], facet);
        }
    }
    return NULL;
}

static const char *joined(apr_pool_t *pool, const char *first, const char *glue, const char *second)
{
    if (first && second) {
        return apr_pstrcat(pool, first, glue, second, NULL);
    }
    return first ? first : second ? second : UNKNOWN;
}

const char *mt_site_facet(apr_pool_t *pool, const mt_site *site, mt_facet facet)
{
    const char *const *labels = site->labels;
    switch (facet) {
    case MT_FACET_MODULE:
        return module_name(blamed_frame(site, true));
    case MT_FACET_INNERMOST:
        return code_facet(pool, innermost_answerable(site), MT_FACET_LOCATION);
    case MT_FACET_LIBRARY:
        return script_facet(pool, site, MT_FACET_PACKAGE);
    case MT_FACET_SCRIPT:
        return script_facet(pool, site, MT_FACET_FILE);
    case MT_FACET_KIND:
        return joined(pool, labels[MT_LABEL_KIND], ":", labels[MT_LABEL_TAG]);
    case MT_FACET_CLASS:
        return labels[MT_LABEL_CLASS];
    case MT_FACET_SIZE:
        return site->size_class_bytes
                   ? joined(pool, "up to", " ", mt_human_bytes(pool, site->size_class_bytes))
                   : UNKNOWN;
    case MT_FACET_ROUTE:
        return joined(pool, labels[MT_LABEL_METHOD], " ", labels[MT_LABEL_ROUTE]);
    case MT_FACET_HANDLER:
        return labels[MT_LABEL_HANDLER] ? labels[MT_LABEL_HANDLER] : UNKNOWN;
    case MT_FACET_VHOST:
        return labels[MT_LABEL_VHOST] ? labels[MT_LABEL_VHOST] : UNKNOWN;
    case MT_FACET_STRING:
        return labels[MT_LABEL_STRING];
    default:
        return code_facet(pool, mt_site_culprit(site), facet);
    }
}

bool mt_site_matches(apr_pool_t *pool, const mt_site *site, mt_facet facet, const char *text)
{
    if (facet != MT_FACET_MODULE && facet != MT_FACET_PACKAGE) {
        const char *value = mt_site_facet(pool, site, facet);
        return value && strcasestr(value, text);
    }
    for (int i = 0; i < site->depth; i++) {
        if (strcasestr((facet == MT_FACET_MODULE ? module_name : package_name)(site->frames[i]),
                       text)) {
            return true;
        }
    }
    return !site->depth && strcasestr(UNKNOWN, text);
}

int64_t mt_magnitude(int64_t amount)
{
    return amount == MT_ABSENT ? 0 : llabs(amount);
}

static int compare_groups(const void *left, const void *right, void *order)
{
    const mt_group *a = left, *b = right;
    const mt_amount keys[] = {*(mt_amount *)order, MT_AT_PEAK_BYTES, MT_ALLOCATED_BYTES};
    for (size_t i = 0; i < MT_COUNT_OF(keys); i++) {
        int64_t lead = mt_magnitude(a->amounts[keys[i]]) - mt_magnitude(b->amounts[keys[i]]);
        if (lead) {
            return lead > 0 ? -1 : 1;
        }
    }
    return strcmp(a->name, b->name);
}

/* False for a site that lacks one of the facets. */
static bool name_group(apr_pool_t *pool, const mt_site *site, const mt_breakdown *by,
                       mt_group *group)
{
    for (int i = 0; i < by->count; i++) {
        group->parts[i] = mt_site_facet(pool, site, by->facets[i]);
        if (!group->parts[i]) {
            return false;
        }
        group->name = joined(pool, group->name, " | ", group->parts[i]);
    }
    return true;
}

apr_array_header_t *mt_profile_groups(const mt_profile *profile, const mt_breakdown *by,
                                      mt_amount order)
{
    apr_pool_t *pool = profile->pool;
    /* Room for a group per site, so that `known` never points into an array that has moved. */
    apr_array_header_t *groups = apr_array_make(pool, profile->sites->nelts, sizeof(mt_group));
    apr_hash_t *known = apr_hash_make(pool);
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_site *site = mt_profile_site(profile, i);
        mt_group named = {0};
        if (!name_group(pool, site, by, &named)) {
            continue;
        }
        mt_group *group = apr_hash_get(known, named.name, APR_HASH_KEY_STRING);
        if (group) {
            mt_amounts_add(group->amounts, site->amounts);
        }
        else {
            memcpy(named.amounts, site->amounts, sizeof named.amounts);
            group = memcpy(apr_array_push(groups), &named, sizeof named);
            apr_hash_set(known, named.name, APR_HASH_KEY_STRING, group);
        }
    }
    qsort_r(groups->elts, (size_t)groups->nelts, sizeof(mt_group), compare_groups, &order);
    return groups;
}
