/* How report, diff, save and merge get their profiles: read, merged, resolved and filtered. */
#ifndef MEMTRACK_CLI_PROFILES_INPUT_H
#define MEMTRACK_CLI_PROFILES_INPUT_H

#include "cli/input/source.h"
#include "model/profile_groups.h"

typedef struct {
    apr_pool_t *pool;
    mt_source_options source;
    apr_array_header_t *symbol_folders, *own_paths;
    apr_array_header_t *filters[MT_FACET_COUNT]; /* texts, of which a site must contain one */
} mt_profile_input;

/* The flags that fill an mt_profile_input, whose pool must be set: an argp child. */
extern const struct argp mt_profile_input_argp;

/* Adds `count` sources to an empty profile. It fails on the first that cannot be read. */
void mt_read_profiles(mt_profile *profile, const mt_source_options *options,
                      const char *const *sources, int count);

/* Fails unless the profile from `source` is of the kind that `other_source` was. */
void mt_require_kind(const mt_profile *profile, const char *source, mt_profile_kind kind,
                     const char *other_source);

/* Their sum, resolved, with only the sites that pass the filters. */
mt_profile *mt_load_profiles(const mt_profile_input *input, const char *const *sources, int count);

/* Writes pprof to `path`, or for NULL to standard output unless that is a terminal. */
void mt_write_profile(const mt_profile *profile, const char *path);

#endif
