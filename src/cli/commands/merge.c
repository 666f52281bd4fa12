/* memtrack merge: the sum of profiles, as they are. */
#include <limits.h>

#include "cli/profiles/input.h"
#include "cli/commands/list.h"

typedef struct {
    mt_source_options source;
    const char *output;
} merge_options;

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    merge_options *options = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->source;
    }
    if (key == 'o') {
        options->output = value;
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp_option flags[] = {MT_OUTPUT_FLAG, {0}};
static const struct argp_child children[] = {{&mt_source_argp, 0, "URLs:", 0}, {0}};
static const struct argp argp = {flags, parse_flag, "PROFILE...",
                                 "Add profiles up into one pprof file, without resolving them.",
                                 .children = children};

int mt_merge_command(apr_pool_t *pool, int argc, char **argv)
{
    merge_options options = {0};
    const apr_array_header_t *sources =
        mt_parse_arguments(pool, &argp, argc, argv, &options, 1, INT_MAX);
    mt_profile *sum = mt_profile_make(pool);
    mt_read_profiles(sum, &options.source, (const char **)sources->elts, sources->nelts);
    mt_write_profile(sum, options.output);
    return MT_EXIT_OK;
}
