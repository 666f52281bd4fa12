#include "cli/profiles/input.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_file_info.h>

#include "cli/profiles/resolve.h"
#include "format/pprof.h"

enum { SYMBOLS = MT_FIRST_LONG_OPTION, OWN, FIRST_FILTER };

static const struct argp_option flags[] = {
    {"symbols", SYMBOLS, "FOLDER", 0, "Also look here for binaries and debug files", 0},
    {"own", OWN, "PATH", 0, "Code under PATH is yours to blame; under !PATH it is not", 0},
    {.doc = "Keep only samples whose ... contains TEXT (repeat a flag for either):"},
    {"module", FIRST_FILTER + MT_FACET_MODULE, "TEXT", 0, "module or library, in any frame", 0},
    {"package", FIRST_FILTER + MT_FACET_PACKAGE, "TEXT", 0, "package, in any frame", 0},
    {"file", FIRST_FILTER + MT_FACET_FILE, "TEXT", 0, "source file", 0},
    {"kind", FIRST_FILTER + MT_FACET_KIND, "TEXT", 0,
     "kind: heap, pool:TAG, bucket, mapping; code, gc", 0},
    {"route", FIRST_FILTER + MT_FACET_ROUTE, "TEXT", 0, "method and route", 0},
    {0}};

static const char *whole_path(apr_pool_t *pool, const char *folder)
{
    char *path = NULL;
    apr_finfo_t found;
    if (apr_filepath_merge(&path, NULL, folder, 0, pool) ||
        apr_stat(&found, path, APR_FINFO_TYPE, pool) || found.filetype != APR_DIR) {
        mt_fail("--symbols takes a folder, not '%s'", folder);
    }
    return path;
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    mt_profile_input *input = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &input->source;
        input->own_paths = apr_array_make(input->pool, 1, sizeof(char *));
        input->symbol_folders = apr_array_make(input->pool, 1, sizeof(char *));
        for (int facet = 0; facet < MT_FACET_COUNT; facet++) {
            input->filters[facet] = apr_array_make(input->pool, 1, sizeof(char *));
        }
    }
    else if (key == SYMBOLS) {
        APR_ARRAY_PUSH(input->symbol_folders, const char *) = whole_path(input->pool, value);
    }
    else if (key == OWN) {
        if (value[*value == '!'] != '/') {
            mt_fail("--own takes a whole path as the server has it, such as /srv/shop, not '%s'",
                    value);
        }
        APR_ARRAY_PUSH(input->own_paths, const char *) = value;
    }
    else if (key >= FIRST_FILTER && key < FIRST_FILTER + MT_FACET_COUNT) {
        APR_ARRAY_PUSH(input->filters[key - FIRST_FILTER], const char *) = value;
    }
    else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp_child children[] = {{&mt_source_argp, 0, "URLs:", 0}, {0}};

const struct argp mt_profile_input_argp = {flags, parse_flag, .children = children};

void mt_require_kind(const mt_profile *profile, const char *source, mt_profile_kind kind,
                     const char *other_source)
{
    static const char *const names[] = {
        [MT_ALLOCATION_PROFILE] = "an allocation profile", [MT_CPU_PROFILE] = "a CPU profile"};
    if (profile->kind != kind) {
        mt_fail("%s is %s, but %s is %s; give profiles of one kind",
                mt_source_label(profile->pool, source), names[profile->kind],
                mt_source_label(profile->pool, other_source), names[kind]);
    }
}

void mt_read_profiles(mt_profile *profile, const mt_source_options *options,
                      const char *const *sources, int count)
{
    apr_pool_t *pool = profile->pool;
    mt_source_options packed = *options;
    packed.keeps_gzip = true; /* gzip is part of the format, whose reader checks it */
    apr_pool_t *scratch = NULL;
    apr_pool_create(&scratch, pool);
    for (int i = 0; i < count; i++) {
        const char *source = mt_source_with_query(scratch, sources[i], "pprof");
        mt_source_content content;
        const char *problem =
            mt_source_read(scratch, &packed, source, MT_PPROF_LIMIT_BYTES, &content);
        if (problem) {
            mt_fail("%s", problem);
        }
        mt_profile_kind kind_so_far = profile->kind;
        problem = mt_pprof_read(profile, content.bytes, content.length);
        if (problem) {
            mt_fail("%s: %s", mt_source_label(pool, source), problem);
        }
        if (i > 0) {
            mt_require_kind(profile, sources[i], kind_so_far, sources[0]);
        }
        apr_pool_clear(scratch);
    }
}

static bool passes(const mt_profile_input *input, const mt_site *site)
{
    for (mt_facet facet = 0; facet < MT_FACET_COUNT; facet++) {
        const apr_array_header_t *texts = input->filters[facet];
        bool found = texts->nelts == 0;
        for (int i = 0; i < texts->nelts && !found; i++) {
            found =
                mt_site_matches(input->pool, site, facet, APR_ARRAY_IDX(texts, i, const char *));
        }
        if (!found) {
            return false;
        }
    }
    return true;
}

mt_profile *mt_load_profiles(const mt_profile_input *input, const char *const *sources, int count)
{
    mt_profile *read = mt_profile_make(input->pool);
    for (int i = 0; i < input->own_paths->nelts; i++) {
        mt_profile_add_own_path(read, APR_ARRAY_IDX(input->own_paths, i, const char *));
    }
    mt_read_profiles(read, &input->source, sources, count);
    const mt_profile *all = mt_resolve_profile(read, input->symbol_folders);
    mt_profile *chosen = mt_profile_like(all);
    for (int i = 0; i < all->sites->nelts; i++) {
        if (passes(input, mt_profile_site(all, i))) {
            mt_profile_add(chosen, mt_profile_site(all, i));
        }
    }
    if (!chosen->sites->nelts) {
        mt_warn(all->sites->nelts             ? "no sample passes the filters"
                : all->kind == MT_CPU_PROFILE ? "the profile has no samples; see MemTrackProfileCpu"
                                              : "the profile has no samples; see MemTrackProfile");
    }
    return chosen;
}

void mt_write_profile(const mt_profile *profile, const char *path)
{
    if (!path && isatty(STDOUT_FILENO)) {
        mt_fail("a profile is not text: give --output FILE, or redirect it");
    }
    mt_output out = mt_open_output(profile->pool, path);
    mt_pprof_write(&out, profile);
    mt_close_output(&out);
}
