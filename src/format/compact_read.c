#include "format/compact.h"

#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "format/json_read.h"
#include "format/log_line.h"
#include "format/snapshot_read.h"
#include "model/route.h"

#define CUT_SHORT "is cut short"

/* The most rows to preallocate, since the count in the first line is untrusted. */
enum { MOST_RESERVED = 4096 };

/* NULL unless a whole line is left. */
static char *next_line(char **rest)
{
    char *line = *rest ? strsep(rest, "\n") : NULL;
    if (!*rest) {
        return NULL;
    }
    line[strcspn(line, "\r")] = '\0';
    return line;
}

/* Not strsep, whose set-up costs more than these short cells. */
static char *next_cell(char **rest, char separator)
{
    char *cell = *rest, *end = cell;
    while (*end && *end != separator) {
        end++;
    }
    *rest = *end ? end + 1 : NULL;
    *end = '\0';
    return cell;
}

static bool read_peaks(apr_pool_t *pool, char *cell, mt_route *route)
{
    while (cell) {
        mt_peak *peak = mt_list_add(pool, &route->peaks, &mt_peak_schema);
        if (!mt_log_read_number(next_cell(&cell, ' '), &peak->up_to_bytes) || !cell ||
            !mt_log_read_number(next_cell(&cell, ' '), &peak->requests)) {
            return false;
        }
    }
    return true;
}

static bool read_cell(apr_pool_t *pool, const mt_field *field, char *cell, mt_route *route)
{
    if (field->type == MT_TEXT) {
        bool is_part_of_key = field->offset <= offsetof(mt_route, route);
        MT_MEMBER(const char *, route, field) =
            *cell || is_part_of_key ? mt_stored_copy(pool, cell) : NULL;
        return true;
    }
    if (field->type == MT_NUMBER) {
        return mt_log_read_number(cell, &MT_MEMBER(int64_t, route, field));
    }
    if (field->type == MT_REAL) {
        int64_t ignored; /* a mean is worked out anew */
        return mt_log_read_number(cell, &ignored);
    }
    if (field->schema == &mt_peak_schema) {
        return !*cell || read_peaks(pool, cell, route);
    }
    if (!*cell) {
        return true;
    }
    if (field->type == MT_FLAG) {
        MT_MEMBER(bool, route, field) = *cell == '1';
        return !strcmp(cell, "0") || !strcmp(cell, "1");
    }
    json_t *value = field->type == MT_CHOICE ? json_string(cell) : json_loads(cell, 0, NULL);
    bool is_read = value && !mt_json_to_field(pool, field, value, route);
    json_decref(value);
    return is_read;
}

static const char *read_row(apr_pool_t *pool, const mt_list *columns, char *line, mt_route *route)
{
    for (int i = 0; i < columns->nelts; i++) {
        const mt_field *field = APR_ARRAY_IDX(columns, i, const mt_field *);
        if (!line) {
            return " has too few cells";
        }
        char *cell = next_cell(&line, '\t');
        if (field && !read_cell(pool, field, cell, route)) {
            return apr_pstrcat(pool, " has a bad ", field->name, NULL);
        }
    }
    mt_route_set_means(route);
    return line ? " has too many cells" : mt_route_check(route);
}

static const char *read_rows(apr_pool_t *pool, char *rest, long count, mt_list **routes)
{
    char *names = next_line(&rest);
    if (!names) {
        return CUT_SHORT;
    }
    mt_list *columns = apr_array_make(pool, 1, sizeof(mt_field *));
    const mt_field *last = NULL;
    while (names) {
        last = mt_field_named(&mt_route_schema, next_cell(&names, '\t'));
        APR_ARRAY_PUSH(columns, const mt_field *) = last;
    }
    *routes = apr_array_make(pool, (int)mt_min(mt_max(count, 1), MOST_RESERVED), sizeof(mt_route));
    for (long row = 0; row < count; row++) {
        /* A shell's $(...) drops the last newline. That is safe to accept if the last cell is JSON,
         * which fails to parse when truncated. */
        bool ends_safely =
            rest && *rest && last && last->type == MT_LIST && last->schema != &mt_peak_schema;
        char *line = ends_safely && !strchr(rest, '\n') ? strsep(&rest, "\r") : next_line(&rest);
        if (!line) {
            return CUT_SHORT;
        }
        const char *problem =
            read_row(pool, columns, line, mt_list_add(pool, routes, &mt_route_schema));
        if (problem) {
            return apr_psprintf(pool, "routes[%ld]%s", row, problem);
        }
    }
    return rest && rest[strspn(rest, " \t\r\n")] ? "has more lines than it announces" : NULL;
}

static const char *read_all(apr_pool_t *pool, char *rest, mt_snapshot *snapshot)
{
    char *numbers = next_line(&rest), *head = next_line(&rest);
    if (!head) {
        return CUT_SHORT;
    }
    long format = strtol(numbers, &numbers, 10), count = strtol(numbers, NULL, 10);
    const char *problem = mt_check_format(pool, format, MT_COMPACT_FORMAT);
    problem = problem ? problem : mt_json_read(pool, head, strlen(head), snapshot);
    return problem ? problem : read_rows(pool, rest, count, &snapshot->routes);
}

const char *mt_compact_read(apr_pool_t *pool, const char *text, mt_snapshot *snapshot)
{
    char *copy = strdup(text + strlen(MT_COMPACT_MAGIC));
    const char *problem = copy ? read_all(pool, copy, snapshot) : "does not fit in memory";
    free(copy);
    return problem;
}
