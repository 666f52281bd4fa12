#include "cli/profiles/tables.h"

#include <string.h>

#include <apr_strings.h>

#include "cli/terminal/grid.h"
#include "format/json.h"
#include "model/human.h"

enum { DEFAULT_TOP = 20, JSON_FORMAT = 1 };

static const mt_breakdown default_breakdowns[] = {{1, {MT_FACET_MODULE}},
                                                  {1, {MT_FACET_FILE}},
                                                  {1, {MT_FACET_LOCATION}},
                                                  {1, {MT_FACET_KIND}},
                                                  {1, {MT_FACET_ROUTE}},
                                                  {1, {MT_FACET_STRING}},
                                                  {2, {MT_FACET_STRING, MT_FACET_LOCATION}}};

static const struct {
    mt_amount amount;
    bool in_bytes;
    const char *heading, *field;
} columns[] = {{MT_RETAINED_BYTES, true, "Retained", "retained_bytes"},
               {MT_RETAINED_COUNT, false, "Count", "retained_count"},
               {MT_ALLOCATED_BYTES, true, "Allocated", "allocated_bytes"},
               {MT_ALLOCATED_COUNT, false, "Count", "allocated_count"}};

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

static const char *figure(const report *self, int64_t value, bool in_bytes)
{
    apr_pool_t *pool = self->out->pool;
    return apr_pstrcat(pool, self->options->is_difference && value > 0 ? "+" : "",
                       mt_human(pool, in_bytes ? MT_BYTES : MT_COUNT, value), NULL);
}

static void add_row(const report *self, mt_grid *table, const mt_breakdown *by, const mt_group *row)
{
    for (size_t i = 0; i < MT_COUNT_OF(columns); i++) {
        mt_grid_cell(table, figure(self, row->amounts[columns[i].amount], columns[i].in_bytes));
    }
    for (int i = 0; i < by->count; i++) {
        mt_grid_cell(table, row->parts[i] ? row->parts[i] : "");
    }
}

static void write_table(const report *self, const mt_breakdown *by)
{
    mt_group rest = {0};
    const apr_array_header_t *rows = rows_of(self, by, &rest);
    if (!rows->nelts && !self->options->breakdowns->nelts) {
        return;
    }
    bool markdown = self->options->format == MT_REPORT_MARKDOWN;
    mt_grid *table = mt_grid_make(self->out->pool, markdown ? MT_GRID_MARKDOWN : MT_GRID_TEXT);
    for (size_t i = 0; i < MT_COUNT_OF(columns); i++) {
        mt_grid_column(table, columns[i].heading, MT_ALIGN_RIGHT);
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

static void write_total(const report *self, const char *bullet, const char *title, mt_amount bytes,
                        mt_amount count)
{
    mt_printf(self->out, "%s%-10s %s in %s allocation%s\n", bullet, title,
              figure(self, self->totals[bytes], true), figure(self, self->totals[count], false),
              self->totals[count] == 1 ? "" : "s");
}

static void write_text(const report *self)
{
    const char *bullet = self->options->format == MT_REPORT_MARKDOWN ? "- " : "";
    write_total(self, bullet, "Retained:", MT_RETAINED_BYTES, MT_RETAINED_COUNT);
    write_total(self, bullet, "Allocated:", MT_ALLOCATED_BYTES, MT_ALLOCATED_COUNT);
    if (self->profile->interval_bytes > 1) {
        mt_printf(self->out, "%sEstimated from one sample for every %s allocated.\n", bullet,
                  mt_human_bytes(self->out->pool, self->profile->interval_bytes));
    }
    for (int i = 0; i < self->breakdown_count; i++) {
        write_table(self, &self->breakdowns[i]);
    }
}

/* A file's path may be any bytes, and JSON takes only UTF-8. */
static json_t *json_text(const report *self, const char *text)
{
    return json_string(mt_printable(self->out->pool, text));
}

static json_t *with_amounts(json_t *object, const int64_t amounts[MT_AMOUNT_COUNT])
{
    for (size_t i = 0; i < MT_COUNT_OF(columns); i++) {
        json_object_set_new(object, columns[i].field,
                            mt_json_from_number(amounts[columns[i].amount]));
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
        json_array_append_new(list, with_amounts(object, row->amounts));
    }
    return list;
}

static void write_json(const report *self)
{
    apr_pool_t *pool = self->out->pool;
    int64_t interval = self->profile->interval_bytes;
    json_t *root = json_pack("{siso}", "format", JSON_FORMAT, "interval_bytes",
                             interval ? json_integer(interval) : json_null());
    with_amounts(root, self->totals);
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
