/* memtrack report: which code allocated the memory, or took the CPU time. */
#include <limits.h>

#include "cli/profiles/tables.h"
#include "cli/commands/list.h"
#include "cli/profiles/flame_file.h"
#include "format/folded.h"

enum { FOLDED = MT_FIRST_LONG_OPTION, FLAME };

static const struct argp_option flags[] = {
    {"folded", FOLDED, NULL, 0, "Write folded stacks of retained bytes, or as --peak or --all say",
     0},
    {"flame", FLAME, NULL, 0, "Write flame graphs, as one HTML file", 0},
    {0}};

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = state->input;
    }
    if (key == FOLDED || key == FLAME) {
        mt_choose_report_format(state->input, key == FLAME ? MT_REPORT_FLAME : MT_REPORT_FOLDED);
        return 0;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp_child children[] = {{.argp = &mt_report_argp}, {0}};
static const struct argp argp = {
    flags, parse_flag, "PROFILE...",
    "Show which code allocated the memory, or took the CPU time.\v"
    "A PROFILE is a pprof file, - or the URL of a status page, of at most 64 MiB unpacked. "
    "Several are added up. For the CPU profile, end the URL with ?kind=cpu.",
    .children = children};

static void write_folded(const mt_output *out, const mt_profile *profile, mt_amount amount)
{
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    if (amount == MT_RETAINED_BYTES && totals[amount] <= 0 && totals[MT_ALLOCATED_BYTES] > 0) {
        mt_warn("nothing is retained; --peak or --all writes what was allocated");
    }
    mt_folded_write(out, profile, amount);
}

int mt_report_command(apr_pool_t *pool, int argc, char **argv)
{
    mt_report_options options = {.input.pool = pool};
    const apr_array_header_t *sources =
        mt_parse_arguments(pool, &argp, argc, argv, &options, 1, INT_MAX);
    bool whole_stacks = options.format == MT_REPORT_FLAME || options.format == MT_REPORT_FOLDED;
    if (whole_stacks && (options.breakdowns->nelts || options.top >= 0 || options.min_bytes)) {
        mt_fail("--by, --top and --min-bytes shape tables, not --flame or --folded");
    }
    const mt_profile *profile =
        mt_load_profiles(&options.input, (const char **)sources->elts, sources->nelts);
    mt_choose_report_amount(&options, profile);
    mt_output out = mt_open_output(pool, options.output);
    if (options.format == MT_REPORT_FLAME) {
        mt_write_flame_file(&out, profile, &options, sources);
    }
    else if (options.format == MT_REPORT_FOLDED) {
        write_folded(&out, profile, options.order);
    }
    else {
        mt_write_profile_tables(&out, profile, &options);
    }
    mt_close_output(&out);
    return MT_EXIT_OK;
}
