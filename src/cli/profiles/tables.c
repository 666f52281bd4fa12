#include "cli/profiles/tables.h"

#include <string.h>

#include <apr_strings.h>

#include "cli/terminal/grid.h"
#include "format/json.h"
#include "model/human.h"

enum { DEFAULT_TOP = 20, JSON_FORMAT = 1 };

static const mt_breakdown default_breakdowns[] = {
    {1, {MT_FACET_MODULE}},   {1, {MT_FACET_PACKAGE}},
    {1, {MT_FACET_LIBRARY}},  {1, {MT_FACET_FILE}},
    {1, {MT_FACET_LOCATION}}, {1, {MT_FACET_KIND}},
    {1, {MT_FACET_CLASS}},    {1, {MT_FACET_ROUTE}},
    {1, {MT_FACET_STRING}},   {2, {MT_FACET_STRING, MT_FACET_LOCATION}}};

static const mt_amount columns[] = {MT_RETAINED_BYTES,  MT_RETAINED_COUNT,  MT_AT_PEAK_BYTES,
                                    MT_ALLOCATED_BYTES, MT_ALLOCATED_COUNT, MT_CPU_MICROS,
                                    MT_GC_MICROS};

typedef struct {
    const mt_output *out;
    const mt_profile *profile;
    const mt_report_options *options;
    const mt_breakdown *breakdowns;
    int breakdown_count;
    int64_t totals[MT_AMOUNT_COUNT];
} report;

static bool is_wanted(const mt_report_options *options, const mt_group *group)
{
    int64_t bytes = mt_magnitude(group->amounts[options->order]);
    if (!options->order_chosen) {
        bytes = mt_max(bytes, mt_magnitude(group->amounts[MT_ALLOCATED_BYTES]));
    }
    return bytes > 0 && bytes >= options->min_bytes;
}

/* The rows to show, and in `rest` the sum of those that only --top keeps out. */
static apr_array_header_t *rows_of(const report *self, const mt_breakdown *by, mt_group *rest)
{
    const mt_report_options *options = self->options;
    int64_t top = options->top != MT_ABSENT           ? options->top
                  : options->format == MT_REPORT_JSON ? 0
                                                      : DEFAULT_TOP;
    const apr_array_header_t *groups = mt_profile_groups(self->profile, by, options->order);
    apr_array_header_t *rows = apr_array_make(self->out->pool, 1, sizeof(mt_group));
    int more = 0;
    for (int i = 0; i < groups->nelts; i++) {
        const mt_group *group = &APR_ARRAY_IDX(groups, i, mt_group);
        if (!is_wanted(options, group)) {
            continue;
        }
        if (!top || rows->nelts < top) {
            APR_ARRAY_PUSH(rows, mt_group) = *group;
        }
        else if (more++) {
            mt_amounts_add(rest->amounts, group->amounts);
        }
        else {
            memcpy(rest->amounts, group->amounts, sizeof rest->amounts);
        }
    }
    rest->parts[0] = more ? apr_psprintf(self->out->pool, "(%d more)", more) : NULL;
    return rows;
}

static const char *facet_list(apr_pool_t *pool, const mt_breakdown *by, const char *glue)
{
    const char *list = mt_facet_names[by->facets[0]];
    for (int i = 1; i < by->count; i++) {
        list = apr_pstrcat(pool, list, glue, mt_facet_names[by->facets[i]], NULL);
    }
    return list;
}

static const char *figure(const report *self, const int64_t *amounts, mt_amount amount)
{
    apr_pool_t *pool = self->out->pool;
    return apr_pstrcat(pool, self->options->is_difference && amounts[amount] > 0 ? "+" : "",
                       mt_human(pool, mt_amounts[amount].unit, amounts[amount]), NULL);
}

static bool is_measured(const report *self, mt_amount amount)
{
    return self->totals[amount] != MT_ABSENT;
}

static void add_row(const report *self, mt_grid *table, const mt_breakdown *by, const mt_group *row)
{
    for (size_t i = 0; i < MT_COUNT_OF(columns); i++) {
        if (is_measured(self, columns[i])) {
            mt_grid_cell(table, figure(self, row->amounts, columns[i]));
        }
    }
    for (int i = 0; i < by->count; i++) {
        mt_grid_cell(table, row->parts[i] ? row->parts[i] : "");
    }
}

static bool has_scripts(const mt_profile *profile)
{
    for (int i = 0; i < profile->sites->nelts; i++) {
        const mt_frame *culprit = mt_site_culprit(mt_profile_site(profile, i));
        if (culprit && !culprit->binary) {
            return true;
        }
    }
    return false;
}

static void write_table(const report *self, const mt_breakdown *by)
{
    mt_group rest = {0};
    const apr_array_header_t *rows = rows_of(self, by, &rest);
    bool repeats_modules = by->facets[0] == MT_FACET_PACKAGE && !has_scripts(self->profile);
    if ((!rows->nelts || repeats_modules) && !self->options->breakdowns->nelts) {
        return;
    }
    bool markdown = self->options->format == MT_REPORT_MARKDOWN;
    mt_grid *table = mt_grid_make(self->out->pool, markdown ? MT_GRID_MARKDOWN : MT_GRID_TEXT);
    for (size_t i = 0; i < MT_COUNT_OF(columns); i++) {
        if (is_measured(self, columns[i])) {
            mt_grid_column(table, mt_amounts[columns[i]].title, MT_ALIGN_RIGHT);
        }
    }
    for (int i = 0; i < by->count; i++) {
        mt_grid_column(table, mt_facet_titles[by->facets[i]], MT_ALIGN_LEFT);
    }
    for (int i = 0; i < rows->nelts; i++) {
        add_row(self, table, by, &APR_ARRAY_IDX(rows, i, mt_group));
    }
    if (rest.parts[0]) {
        add_row(self, table, by, &rest);
    }
    mt_printf(self->out, markdown ? "\n## By %s\n\n" : "\nBy %s\n",
              facet_list(self->out->pool, by, " and "));
    mt_grid_write(self->out, table);
}

const char *mt_sampling_note(const mt_profile *profile)
{
    bool is_cpu = profile->kind == MT_CPU_PROFILE;
    return apr_psprintf(profile->pool, "Estimated from one sample for every %s %s.",
                        mt_human(profile->pool, is_cpu ? MT_MICROS : MT_BYTES, profile->interval),
                        is_cpu ? "of CPU time" : "allocated");
}

static const char *in_allocations(const report *self, mt_amount count)
{
    return apr_psprintf(self->out->pool, " in %s allocation%s", figure(self, self->totals, count),
                        self->totals[count] == 1 ? "" : "s");
}

static void write_total(const report *self, const char *bullet, mt_amount amount, const char *rest)
{
    if (is_measured(self, amount)) {
        mt_printf(self->out, "%s%-12s %s%s\n", bullet,
                  apr_pstrcat(self->out->pool, mt_amounts[amount].title, ":", NULL),
                  figure(self, self->totals, amount), rest);
    }
}

static void write_text(const report *self)
{
    const char *bullet = self->options->format == MT_REPORT_MARKDOWN ? "- " : "";
    write_total(self, bullet, MT_RETAINED_BYTES, in_allocations(self, MT_RETAINED_COUNT));
    write_total(self, bullet, MT_AT_PEAK_BYTES, ", added up over the requests");
    write_total(self, bullet, MT_ALLOCATED_BYTES, in_allocations(self, MT_ALLOCATED_COUNT));
    write_total(self, bullet, MT_CPU_MICROS, "");
    write_total(self, bullet, MT_GC_MICROS, " of that");
    if (self->profile->interval > 1) {
        mt_printf(self->out, "%s%s\n", bullet, mt_sampling_note(self->profile));
    }
    for (int i = 0; i < self->breakdown_count; i++) {
        write_table(self, &self->breakdowns[i]);
    }
    /* In a framework nearly all is the application's own, which says nothing of its gems. */
    if (self->breakdown_count == 1 && self->breakdowns->count == 1 &&
        self->breakdowns->facets[0] == MT_FACET_PACKAGE && has_scripts(self->profile)) {
        write_table(self, &(mt_breakdown){.count = 1, .facets = {MT_FACET_LIBRARY}});
    }
}

/* A file's path may be any bytes, and JSON takes only UTF-8. */
static json_t *json_text(const report *self, const char *text)
{
    return json_string(mt_printable(self->out->pool, text));
}

static json_t *with_amounts(const report *self, json_t *object,
                            const int64_t amounts[MT_AMOUNT_COUNT])
{
    for (size_t i = 0; i < MT_COUNT_OF(columns); i++) {
        const mt_amount_info *amount = &mt_amounts[columns[i]];
        if (amount->kind == self->profile->kind) {
            json_object_set_new(object, amount->name, mt_json_from_number(amounts[columns[i]]));
        }
    }
    return object;
}

static json_t *json_rows(const report *self, const mt_breakdown *by)
{
    mt_group rest = {0};
    const apr_array_header_t *rows = rows_of(self, by, &rest);
    json_t *list = json_array();
    for (int i = 0; i < rows->nelts; i++) {
        const mt_group *row = &APR_ARRAY_IDX(rows, i, mt_group);
        json_t *object = json_pack("{so}", "name", json_text(self, row->name));
        for (int part = 0; by->count > 1 && part < by->count; part++) {
            json_object_set_new(object, mt_facet_names[by->facets[part]],
                                json_text(self, row->parts[part]));
        }
        json_array_append_new(list, with_amounts(self, object, row->amounts));
    }
    return list;
}

static void write_json(const report *self)
{
    apr_pool_t *pool = self->out->pool;
    int64_t interval = self->profile->interval;
    bool is_cpu = self->profile->kind == MT_CPU_PROFILE;
    json_t *root =
        json_pack("{sissso}", "format", JSON_FORMAT, "kind", is_cpu ? "cpu" : "allocation",
                  is_cpu ? "interval_micros" : "interval_bytes",
                  interval ? json_integer(interval) : json_null());
    with_amounts(self, root, self->totals);
    for (int i = 0; i < self->breakdown_count; i++) {
        const mt_breakdown *by = &self->breakdowns[i];
        json_object_set_new(root, apr_pstrcat(pool, "by_", facet_list(pool, by, "_"), NULL),
                            json_rows(self, by));
    }
    mt_json_put(self->out, root);
    mt_puts(self->out, "\n");
}

void mt_write_profile_tables(const mt_output *out, const mt_profile *profile,
                             const mt_report_options *options)
{
    report self = {out, profile, options, default_breakdowns, MT_COUNT_OF(default_breakdowns), {0}};
    if (options->breakdowns->nelts) {
        self.breakdowns = (const mt_breakdown *)options->breakdowns->elts;
        self.breakdown_count = options->breakdowns->nelts;
    }
    mt_profile_totals(profile, self.totals);
    (options->format == MT_REPORT_JSON ? write_json : write_text)(&self);
}
