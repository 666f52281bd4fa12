#include "format/compact.h"

#include <string.h>

#include "format/json.h"
#include "format/log_line.h"
#include "model/human.h"

static bool is_column(const mt_field *field)
{
    return field->type != MT_STRUCT && field->schema != &mt_worst_schema;
}

static mt_list *without_histories(apr_pool_t *pool, const mt_list *workers)
{
    mt_list *copy = workers ? apr_array_copy(pool, workers) : NULL;
    MT_EACH (mt_child, worker, copy) {
        worker->anon_history.bytes = NULL;
    }
    return copy;
}

static void write_head(const mt_output *out, const mt_snapshot *snapshot)
{
    mt_snapshot head = *snapshot;
    head.routes = head.worst = head.traces = NULL;
    head.server.anon_history.bytes = head.server.kept_history.bytes = NULL;
    head.children = without_histories(out->pool, head.children);
    head.backends = head.backends ? apr_array_copy(out->pool, head.backends) : NULL;
    MT_EACH (mt_backend, backend, head.backends) {
        backend->anon_history.bytes = NULL;
        backend->workers = without_histories(out->pool, backend->workers);
    }
    mt_json_put(out, mt_json_from_struct(&mt_snapshot_schema, &head));
}

static void write_number(const mt_output *out, const char *before, int64_t number)
{
    char text[1 + MT_LOG_NUMBER_LENGTH];
    mt_write(out, text, (size_t)(mt_log_number(stpcpy(text, before), number) - text));
}

static void write_cell(const mt_output *out, const char *before, const mt_field *field,
                       const mt_route *route)
{
    if (field->type == MT_NUMBER) {
        write_number(out, before, MT_MEMBER(int64_t, route, field));
        return;
    }
    if (field->type == MT_REAL) {
        write_number(out, before, mt_whole_part(MT_MEMBER(double, route, field)));
        return;
    }
    mt_puts(out, before);
    if (field->type == MT_TEXT) {
        char text[2 * MT_ROUTE_SIZE];
        const char *member = MT_MEMBER(const char *, route, field);
        mt_store_text(text, sizeof text, member ? member : "");
        mt_puts(out, text);
    }
    else if (field->type == MT_FLAG) {
        mt_puts(out, MT_MEMBER(bool, route, field) ? "1" : "0");
    }
    else if (field->type == MT_CHOICE) {
        mt_puts(out, field->choices[MT_MEMBER(int, route, field)]);
    }
    else if (field->schema == &mt_peak_schema) {
        MT_EACH (const mt_peak, peak, route->peaks) {
            write_number(out, (char *)peak == route->peaks->elts ? "" : " ", peak->up_to_bytes);
            write_number(out, " ", peak->requests);
        }
    }
    else if (mt_length(MT_MEMBER(mt_list *, route, field))) {
        mt_json_put(out, mt_json_from_field(field, route));
    }
}

void mt_compact_write(const mt_output *out, const mt_snapshot *snapshot)
{
    const mt_field *first = mt_route_schema.fields;
    mt_printf(out, MT_COMPACT_MAGIC "%d %d\n", MT_COMPACT_FORMAT, mt_length(snapshot->routes));
    write_head(out, snapshot);
    for (const mt_field *field = first; field->name; field++) {
        if (is_column(field)) {
            mt_printf(out, "%s%s", field == first ? "\n" : "\t", field->name);
        }
    }
    MT_EACH (const mt_route, route, snapshot->routes) {
        for (const mt_field *field = first; field->name; field++) {
            if (is_column(field)) {
                write_cell(out, field == first ? "\n" : "\t", field, route);
            }
        }
    }
    mt_puts(out, "\n");
}
