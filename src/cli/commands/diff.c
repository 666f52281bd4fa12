/* memtrack diff: what changed from one profile to another. */
#include "cli/profiles/tables.h"
#include "cli/commands/list.h"

static error_t share_input(int key, char *value, struct argp_state *state)
{
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = state->input;
    }
    return ARGP_ERR_UNKNOWN;
}

static const struct argp_child children[] = {{.argp = &mt_report_argp}, {0}};
static const struct argp argp = {
    .parser = share_input,
    .args_doc = "BEFORE AFTER",
    .doc = "Show what changed from one profile to another, the largest change first.\v"
           "Rows are matched by name, so the profiles may come from different builds.",
    .children = children};

static void subtract(mt_profile *from, const mt_profile *profile)
{
    for (int i = 0; i < profile->sites->nelts; i++) {
        mt_site site;
        mt_site_copy(&site, mt_profile_site(profile, i));
        for (int level = 0; level < site.depth; level++) {
            site.frames[level] = mt_profile_frame(from, site.frames[level]);
        }
        for (int amount = 0; amount < MT_AMOUNT_COUNT; amount++) {
            site.amounts[amount] *= site.amounts[amount] == MT_ABSENT ? 1 : -1;
        }
        mt_profile_add(from, &site);
    }
    mt_profile_cover(from, profile->start, profile->end, profile->interval);
}

int mt_diff_command(apr_pool_t *pool, int argc, char **argv)
{
    mt_report_options options = {.input.pool = pool, .is_difference = true};
    const char **sources =
        (const char **)mt_parse_arguments(pool, &argp, argc, argv, &options, 2, 2)->elts;
    const mt_profile *before = mt_load_profiles(&options.input, &sources[0], 1);
    mt_profile *change = mt_load_profiles(&options.input, &sources[1], 1);
    mt_require_kind(change, sources[1], before->kind, sources[0]);
    mt_choose_report_amount(&options, change);
    subtract(change, before);
    mt_output out = mt_open_output(pool, options.output);
    mt_write_profile_tables(&out, change, &options);
    mt_close_output(&out);
    return MT_EXIT_OK;
}
