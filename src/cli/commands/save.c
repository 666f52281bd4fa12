/* memtrack save: a resolved profile, which needs no binaries to be read. */
#include <limits.h>

#include "cli/profiles/input.h"
#include "cli/commands/list.h"

typedef struct {
    mt_profile_input input;
    const char *output;
} save_options;

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    save_options *options = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->input;
    }
    if (key == 'o') {
        options->output = value;
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp_option flags[] = {MT_OUTPUT_FLAG, {0}};
static const struct argp_child children[] = {{.argp = &mt_profile_input_argp}, {0}};
static const struct argp argp = {
    flags, parse_flag, "PROFILE...",
    "Resolve profiles with this machine's binaries, into one pprof file that reads anywhere.",
    .children = children};

int mt_save_command(apr_pool_t *pool, int argc, char **argv)
{
    save_options options = {.input.pool = pool};
    const apr_array_header_t *sources =
        mt_parse_arguments(pool, &argp, argc, argv, &options, 1, INT_MAX);
    mt_write_profile(mt_load_profiles(&options.input, (const char **)sources->elts, sources->nelts),
                     options.output);
    return MT_EXIT_OK;
}
