#include "model/profile.h"

#include <string.h>

#include <apr_fnmatch.h>
#include <apr_lib.h>
#include <apr_strings.h>

/* A frame's hash key: the members before those that mt_frame_classify sets. */
#define FRAME_KEY_SIZE offsetof(mt_frame, package)

/* A site's hash key: everything after the amounts. */
#define SITE_KEY_OFFSET offsetof(mt_site, labels)

#define X(constant, kind, name, unit, title, meaning) {kind, name, unit, title, meaning},
const mt_amount_info mt_amounts[] = {MT_AMOUNTS(X)};
#undef X

/* Code that allocates on its caller's behalf. That includes all of the C library: whoever calls
 * strdup, asprintf or fopen has to release the result. */
static const char *const helper_binaries[] = {
    "libapr-1.so*", "libaprutil-1.so*", "libc.so*", "libc-2.*",
    "libjemalloc*", "libtcmalloc*",     NULL};
static const char *const helper_functions[] = {"malloc",
                                               "calloc",
                                               "realloc",
                                               "x[mc]alloc",
                                               "xrealloc",
                                               "xstrdup",
                                               "_Zn[wa]m*",
                                               "operator new*",
                                               "apr_*",
                                               "ap_[mc]alloc",
                                               "ap_realloc",
                                               "CRYPTO_*alloc",
                                               "Perl_safesys*",
                                               "PyMem_*alloc",
                                               "_PyMem_*alloc",
                                               "PyObject_*alloc",
                                               "_PyObject_*alloc",
                                               "luaM_*",
                                               "l_alloc",
                                               "zend_mm_*",
                                               "_e*alloc*",
                                               "__zend_*alloc",
                                               NULL};

static bool matches(const char *const *patterns, const char *name)
{
    while (*patterns && apr_fnmatch(*patterns, name, 0) != APR_SUCCESS) {
        patterns++;
    }
    return *patterns != NULL;
}

mt_profile *mt_profile_make(apr_pool_t *pool)
{
    const mt_profile empty = {.pool = pool,
                              .own_paths = apr_array_make(pool, 1, sizeof(char *)),
                              .texts = apr_hash_make(pool),
                              .binaries = apr_hash_make(pool),
                              .frames = apr_hash_make(pool)};
    return mt_profile_like(&empty);
}

mt_profile *mt_profile_like(const mt_profile *other)
{
    mt_profile *profile = apr_pmemdup(other->pool, other, sizeof *other);
    profile->sites = apr_array_make(other->pool, 1, sizeof(mt_site *));
    profile->site_index = apr_hash_make(other->pool);
    return profile;
}

void mt_profile_cover(mt_profile *profile, apr_time_t start, apr_time_t end, int64_t interval)
{
    if (start > 0) {
        profile->start = profile->start ? mt_min(profile->start, start) : start;
        profile->end = mt_max(profile->end, mt_max(start, end));
    }
    profile->interval = mt_max(profile->interval, interval);
}

static const void *intern(apr_hash_t *known, const void *bytes, size_t size)
{
    const void *copy = apr_hash_get(known, bytes, (apr_ssize_t)size);
    if (!copy) {
        copy = apr_pmemdup(apr_hash_pool_get(known), bytes, size);
        apr_hash_set(known, copy, (apr_ssize_t)size, copy);
    }
    return copy;
}

static const char *intern_text(mt_profile *profile, const char *text)
{
    return text ? intern(profile->texts, text, strlen(text) + 1) : NULL;
}

void mt_profile_add_own_path(mt_profile *profile, const char *path)
{
    path = intern_text(profile, path);
    for (int i = 0; i < profile->own_paths->nelts; i++) {
        if (APR_ARRAY_IDX(profile->own_paths, i, const char *) == path) {
            return;
        }
    }
    APR_ARRAY_PUSH(profile->own_paths, const char *) = path;
}

const char *mt_frame_place(apr_pool_t *pool, const mt_frame *frame)
{
    return apr_psprintf(pool, "%s+0x%" APR_UINT64_T_HEX_FMT,
                        frame->binary ? apr_filepath_name_get(frame->binary->path) : "(unknown)",
                        frame->offset);
}

bool mt_frame_is_nameless(apr_pool_t *pool, const mt_frame *frame)
{
    const char *place = mt_frame_place(pool, frame);
    return !strncmp(frame->function, place, strlen(place));
}

const char *mt_frame_title(apr_pool_t *pool, const mt_frame *frame)
{
    if (!frame->file || !frame->line) {
        return frame->function;
    }
    const char *line =
        apr_psprintf(pool, "%s:%" APR_INT64_T_FMT, apr_filepath_name_get(frame->file), frame->line);
    /* A script's top level is named after its line. */
    return strcmp(frame->function, line) ? apr_psprintf(pool, "%s (%s)", frame->function, line)
                                         : line;
}

mt_frame mt_frame_of(bool is_script, const char *file, const char *name, uint32_t place,
                     apr_pool_t *pool)
{
    const mt_binary binary = {file ? file : "", name ? name : ""};
    return is_script
               ? (mt_frame){.function = name && *name ? name : NULL,
                            .file = binary.path,
                            .line = place}
               : (mt_frame){.binary = apr_pmemdup(pool, &binary, sizeof binary), .offset = place};
}

void mt_frame_classify(mt_frame *frame, const apr_array_header_t *own_paths, apr_pool_t *pool)
{
    const mt_code_place paths = mt_frame_paths(frame);
    frame->package = mt_package_of(&paths, own_paths, pool);
    frame->is_helper =
        frame->binary && (matches(helper_binaries, apr_filepath_name_get(frame->binary->path)) ||
                          (frame->function && matches(helper_functions, frame->function)));
}

const mt_frame *mt_profile_frame(mt_profile *profile, const mt_frame *frame)
{
    mt_frame own = *frame;
    if (frame->binary) {
        const mt_binary binary = {intern_text(profile, frame->binary->path),
                                  intern_text(profile, frame->binary->build_id)};
        own.binary = intern(profile->binaries, &binary, sizeof binary);
    }
    own.function = intern_text(profile, frame->function ? frame->function
                                                        : mt_frame_place(profile->pool, frame));
    own.file = intern_text(profile, frame->file);
    const mt_frame *known = apr_hash_get(profile->frames, &own, FRAME_KEY_SIZE);
    if (!known) {
        mt_frame_classify(&own, profile->own_paths, profile->pool);
        known = apr_pmemdup(profile->pool, &own, sizeof own);
        apr_hash_set(profile->frames, known, FRAME_KEY_SIZE, known);
    }
    return known;
}

static size_t used_size(const mt_site *site)
{
    return offsetof(mt_site, frames) + (size_t)site->depth * sizeof(mt_frame *);
}

void mt_site_copy(mt_site *copy, const mt_site *site)
{
    memcpy(copy, site, used_size(site));
}

void mt_profile_add(mt_profile *profile, const mt_site *site)
{
    mt_site own;
    mt_site_copy(&own, site);
    for (int i = 0; i < MT_LABEL_COUNT; i++) {
        own.labels[i] = intern_text(profile, site->labels[i]);
    }
    for (int i = 0; i < MT_AMOUNT_COUNT; i++) {
        own.amounts[i] = mt_amounts[i].kind == profile->kind ? own.amounts[i] : MT_ABSENT;
    }
    apr_ssize_t key_size = (apr_ssize_t)(used_size(site) - SITE_KEY_OFFSET);
    mt_site *known = apr_hash_get(profile->site_index, (char *)&own + SITE_KEY_OFFSET, key_size);
    if (known) {
        mt_amounts_add(known->amounts, own.amounts);
        return;
    }
    known = apr_pmemdup(profile->pool, &own, used_size(site));
    apr_hash_set(profile->site_index, (char *)known + SITE_KEY_OFFSET, key_size, known);
    APR_ARRAY_PUSH(profile->sites, mt_site *) = known;
}

void mt_profile_add_cpu(mt_profile *profile, const mt_site *site, int64_t micros, bool is_gc)
{
    mt_site timed;
    mt_site_copy(&timed, site);
    timed.amounts[MT_CPU_MICROS] = micros;
    timed.amounts[MT_GC_MICROS] = is_gc ? micros : 0;
    timed.labels[MT_LABEL_KIND] = is_gc ? "gc" : "code";
    if (is_gc) {
        timed.depth = mt_min(site->depth + 1, MT_PROFILE_DEPTH);
        timed.frames[0] =
            mt_profile_frame(profile, &(mt_frame){.function = "(garbage collection)"});
        memcpy(&timed.frames[1], site->frames, (size_t)(timed.depth - 1) * sizeof(mt_frame *));
    }
    mt_profile_add(profile, &timed);
}

void mt_amounts_add(int64_t amounts[MT_AMOUNT_COUNT], const int64_t more[MT_AMOUNT_COUNT])
{
    for (int i = 0; i < MT_AMOUNT_COUNT; i++) {
        amounts[i] = mt_add(amounts[i], more[i]);
    }
}

void mt_profile_totals(const mt_profile *profile, int64_t totals[MT_AMOUNT_COUNT])
{
    for (int i = 0; i < MT_AMOUNT_COUNT; i++) {
        totals[i] = profile->sites->nelts || mt_amounts[i].kind != profile->kind ? MT_ABSENT : 0;
    }
    for (int i = 0; i < profile->sites->nelts; i++) {
        mt_amounts_add(totals, mt_profile_site(profile, i)->amounts);
    }
}

int64_t mt_size_class(int64_t bytes)
{
    int64_t limit = bytes > 0;
    while (limit < bytes && limit <= INT64_MAX / 2) {
        limit *= 2;
    }
    return limit;
}
