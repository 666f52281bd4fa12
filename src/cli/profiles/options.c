#include "cli/profiles/tables.h"

#include <apr_strings.h>

enum { BY = MT_FIRST_LONG_OPTION, RETAINED, PEAK, ALL, TOP, MIN_BYTES, MARKDOWN, JSON };

static const struct argp_option flags[] = {
    {"by", BY, "FACET[,FACET...]", 0,
     "A table by module, package, file, location, function, innermost, library, script, kind, "
     "class, size, route, handler, vhost or string, or by several at once. Repeat it for more "
     "tables",
     0},
    {"retained", RETAINED, NULL, 0, "Only what is still held", 0},
    {"peak", PEAK, NULL, 0, "Rank by what was held at the peak, as a spike needs", 0},
    {"all", ALL, NULL, 0, "Rank by all that was allocated, freed or not", 0},
    {"top", TOP, "N", 0, "Rows in a table; 0 for all (default: 20, and all in JSON)", 0},
    {"min-bytes", MIN_BYTES, "SIZE", 0, "Leave out smaller rows", 0},
    {"markdown", MARKDOWN, NULL, 0, "Write Markdown", 0},
    {"json", JSON, NULL, 0, "Write JSON", 0},
    MT_OUTPUT_FLAG,
    {0}};

void mt_choose_report_format(mt_report_options *options, mt_report_format format)
{
    if (options->format != MT_REPORT_TEXT && options->format != format) {
        mt_fail("choose one output format");
    }
    options->format = format;
}

static void choose_order(mt_report_options *options, mt_amount order)
{
    if (options->order_chosen && options->order != order) {
        mt_fail("choose either --retained, --peak or --all");
    }
    options->order = order;
    options->order_chosen = true;
}

void mt_choose_report_amount(mt_report_options *options, const mt_profile *profile)
{
    if (profile->kind == MT_CPU_PROFILE) {
        if (options->order_chosen || options->min_bytes) {
            mt_fail("--retained, --peak, --all and --min-bytes are for allocation profiles, and "
                    "this is a CPU profile");
        }
        choose_order(options, MT_CPU_MICROS);
    }
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    if (options->order == MT_AT_PEAK_BYTES && totals[MT_AT_PEAK_BYTES] == MT_ABSENT) {
        mt_fail("--peak: this profile does not say what was held at the peak; try --all");
    }
}

static void add_breakdown(mt_report_options *options, const char *list)
{
    mt_breakdown *by = apr_array_push(options->breakdowns);
    char *rest = apr_pstrdup(options->input.pool, list);
    for (const char *name; (name = apr_strtok(NULL, ", ", &rest)) || !by->count;) {
        mt_facet facet = (mt_facet)mt_choice_option("--by", name ? name : "", mt_facet_names);
        for (int i = 0; i < by->count; i++) {
            if (by->facets[i] == facet) {
                mt_fail("--by %s names %s twice", list, name);
            }
        }
        by->facets[by->count++] = facet;
    }
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
    mt_report_options *options = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &options->input;
        options->breakdowns = apr_array_make(options->input.pool, 1, sizeof(mt_breakdown));
        options->order = MT_RETAINED_BYTES;
        options->top = MT_ABSENT;
        return 0;
    case BY:
        add_breakdown(options, value);
        return 0;
    case RETAINED:
        choose_order(options, MT_RETAINED_BYTES);
        return 0;
    case PEAK:
        choose_order(options, MT_AT_PEAK_BYTES);
        return 0;
    case ALL:
        choose_order(options, MT_ALLOCATED_BYTES);
        return 0;
    case TOP:
        options->top = mt_count_option("--top", value);
        return 0;
    case MIN_BYTES:
        options->min_bytes = mt_size_option("--min-bytes", value);
        return 0;
    case MARKDOWN:
    case JSON:
        mt_choose_report_format(options, key == JSON ? MT_REPORT_JSON : MT_REPORT_MARKDOWN);
        return 0;
    case 'o':
        options->output = value;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child children[] = {{.argp = &mt_profile_input_argp}, {0}};

const struct argp mt_report_argp = {flags, parse_flag, .children = children};
