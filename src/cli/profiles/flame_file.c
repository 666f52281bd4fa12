#include "cli/profiles/flame_file.h"

#include "html/flame.h"
#include "html/markup.h"
#include "html/parts.h"

static const mt_amount drawn[] = {MT_RETAINED_BYTES, MT_AT_PEAK_BYTES, MT_ALLOCATED_BYTES,
                                  MT_CPU_MICROS};

static void write_origin(const mt_output *out, const mt_profile *profile,
                         const apr_array_header_t *sources)
{
    const char *before = "<p>From ";
    MT_EACH (const char *const, source, sources) {
        mt_puts(out, before);
        mt_html(out, "<code>%s</code>", mt_source_label(out->pool, *source));
        before = ", ";
    }
    if (profile->start) {
        mt_html(out, ", sampled between %s and %s",
                mt_html_time(out->pool, apr_time_sec(profile->start)),
                mt_html_time(out->pool, apr_time_sec(profile->end)));
    }
    mt_html(out, ". %s</p>\n", profile->interval > 1 ? mt_sampling_note(profile) : "");
}

static void write_filters(const mt_output *out, const mt_profile_input *input)
{
    for (mt_facet facet = 0; facet < MT_FACET_COUNT; facet++) {
        if (input->filters[facet]->nelts) {
            mt_html(out, "<p>Only samples whose %s contains", mt_facet_names[facet]);
            const char *before = "";
            MT_EACH (const char *const, text, input->filters[facet]) {
                mt_html(out, "%s <code>%s</code>", before, *text);
                before = " or";
            }
            mt_puts(out, ".</p>\n");
        }
    }
}

void mt_write_flame_file(const mt_output *out, const mt_profile *profile,
                         const mt_report_options *options, const apr_array_header_t *sources)
{
    const char *title = profile->kind == MT_CPU_PROFILE ? "CPU profile" : "Allocation profile";
    int64_t totals[MT_AMOUNT_COUNT];
    mt_profile_totals(profile, totals);
    mt_html_begin(out, title);
    mt_html(out, "<h1>%s</h1>\n", title);
    write_origin(out, profile, sources);
    write_filters(out, &options->input);
    for (size_t i = 0; i < MT_COUNT_OF(drawn); i++) {
        const mt_amount_info *amount = &mt_amounts[drawn[i]];
        if (options->order_chosen ? drawn[i] == options->order : totals[drawn[i]] != MT_ABSENT) {
            mt_html(out, "<h2>%s: %s</h2>\n", amount->title,
                    mt_human(out->pool, amount->unit, totals[drawn[i]]));
            mt_flame_write(out, profile, drawn[i]);
        }
    }
    mt_html_end(out);
}
