#include "format/gcstat_read.h"

#include <string.h>
#include <time.h>

#include <apr_lib.h>
#include <apr_strings.h>

#include "format/json_read.h"
#include "format/log_line.h"

/* Room for the measures of later versions, and for columns that a user adds. */
enum { MOST_CELLS = 128, LONGEST_NAME = 64 };

/* Later versions only add columns at the end. */
enum { FIRST_RELEASE_COLUMNS = 31 };

typedef struct {
    const char *name;
    bool (*read)(const char *cell, void *member, size_t size);
    const char *syntax;
    size_t offset, size;
} column;

struct mt_gcstat_reader {
    apr_pool_t *pool;
    bool has_header;
    bool is_as_written; /* its columns are the first so many of COLUMNS */
    char separator;
    int count;
    const column *columns[MOST_CELLS]; /* NULL for one that is not ours */
    mt_record blank;
};

static bool read_number(const char *cell, void *member, size_t size)
{
    return mt_log_read_number(cell, member);
}

static bool read_flag(const char *cell, void *member, size_t size)
{
    int64_t number = 0;
    bool is_number = mt_log_read_number(cell, &number);
    *(bool *)member = number == 1;
    return is_number && (number == 0 || number == 1);
}

static bool read_text(const char *cell, void *member, size_t size)
{
    char *at = member, *end = at + size - 1;
    for (bool starts_cell = true; *cell && at < end; starts_cell = *cell++ == ';') {
        if (*cell < ' ' || *cell > '~') {
            return false;
        }
        if (!starts_cell || *cell != MT_GCSTAT_GUARD) {
            *at++ = *cell;
        }
    }
    *at = '\0';
    return !*cell;
}

static bool read_time(const char *cell, void *member, size_t size)
{
    struct tm parts = {0};
    const char *at = strptime(cell, strchr(cell, 'T') ? "%FT%T" : "%F %T", &parts);
    /* strptime would also take a year that has lost its first digits. */
    if (at != cell + strlen("2026-03-01T17:04:05")) {
        return false;
    }
    apr_time_t *time = member;
    *time = apr_time_from_sec(timegm(&parts));
    at += *at == '.';
    for (int micros = 100000; apr_isdigit(*at); micros /= 10) {
        *time += (int64_t)micros * (*at++ - '0');
    }
    at = *at ? strptime(at, "%z", &parts) : at;
    *time -= apr_time_from_sec(parts.tm_gmtoff);
    return at && !*at && *time >= 0;
}

#define SYNTAX_number "a whole number in plain digits"
#define SYNTAX_flag "0 or 1"
#define SYNTAX_text "a short text in printable ASCII"
#define SYNTAX_time "a time such as 2026-03-01T17:04:05.123Z"
#define COLUMN(name, type, member)                                   \
    {#name, read_##type, SYNTAX_##type, offsetof(mt_record, member), \
     sizeof(((mt_record *)NULL)->member)},
#define MEASURE(constant, name, unit, source, title, meaning) COLUMN(name, number, values[constant])
static const column COLUMNS[] = {MT_GCSTAT_COLUMNS(COLUMN) MT_MEASURES(MEASURE)
                                     MT_GCSTAT_LAST_COLUMNS(COLUMN)};

/* Without these, a line cannot be attributed. */
static const char *const REQUIRED[] = {"time", "pid", "route"};

/* Without these a verdict of "ok" would mean little. */
static const char *const TELLING[] = {"kept_bytes", "anon_bytes", "peak_bytes", "spike"};

/* Cuts `line` into cells without their quotes and padding. Returns 0 if it is not CSV. */
static int split(char *line, char separator, char *cells[MOST_CELLS])
{
    for (int count = 0; count < MOST_CELLS; line++) {
        while (*line == ' ') {
            line++;
        }
        char *end = cells[count++] = line;
        if (*line == '"') {
            for (line++; *line && (*line != '"' || *++line == '"'); line++) {
                *end++ = *line;
            }
        }
        else {
            for (; *line && *line != separator; line++) {
                end = *line == ' ' ? end : line + 1;
            }
        }
        char after = *line;
        *end = '\0';
        if (after != separator) {
            return after ? 0 : count;
        }
    }
    return 0;
}

/* "Kept Bytes" is kept_bytes too. */
static const column *column_named(const char *heading)
{
    char name[LONGEST_NAME];
    apr_cpystrn(name, heading + (*heading == '#'), sizeof name);
    for (char *space = name; (space = strchr(space, ' '));) {
        *space = '_';
    }
    for (size_t i = 0; i < MT_COUNT_OF(COLUMNS); i++) {
        if (!strcasecmp(name, COLUMNS[i].name)) {
            return &COLUMNS[i];
        }
    }
    return NULL;
}

static int place_of(const mt_gcstat_reader *reader, const column *wanted)
{
    int place = reader->count - 1;
    while (place >= 0 && reader->columns[place] != wanted) {
        place--;
    }
    return place;
}

/* A header names at least two of our columns, which no route can make a line of figures do. */
static mt_gcstat_result read_header(mt_gcstat_reader *reader, char *line, const char **problem)
{
    mt_gcstat_reader changed = *reader;
    char *cells[MOST_CELLS];
    changed.separator = line[strcspn(line, ",;\t")];
    changed.count = changed.separator ? split(line, changed.separator, cells) : 0;
    size_t known = 0;
    changed.is_as_written = true;
    for (int i = 0; i < changed.count; i++) {
        changed.columns[i] = column_named(cells[i]);
        known += changed.columns[i] != NULL;
        changed.is_as_written &= changed.columns[i] && changed.columns[i] - COLUMNS == i;
    }
    if (known < 2) {
        return MT_GCSTAT_DAMAGED;
    }
    for (size_t i = 0; i < MT_COUNT_OF(REQUIRED); i++) {
        if (place_of(&changed, column_named(REQUIRED[i])) < 0) {
            *problem = apr_psprintf(reader->pool, "the header has no column %s", REQUIRED[i]);
            return MT_GCSTAT_INVALID;
        }
    }
    for (int i = 0; i < changed.count; i++) {
        if (changed.columns[i] && place_of(&changed, changed.columns[i]) != i) {
            *problem = apr_psprintf(reader->pool, "the header has two columns %s", cells[i]);
            return MT_GCSTAT_INVALID;
        }
    }
    for (size_t i = 0; i < MT_COUNT_OF(TELLING) && !*problem; i++) {
        if (place_of(&changed, column_named(TELLING[i])) < 0) {
            *problem = TELLING[i];
        }
    }
    changed.has_header = true;
    *reader = changed;
    return MT_GCSTAT_HEADER;
}

mt_gcstat_reader *mt_gcstat_reader_make(apr_pool_t *pool)
{
    mt_gcstat_reader *reader = apr_palloc(pool, sizeof *reader);
    *reader = (mt_gcstat_reader){
        .pool = pool, .is_as_written = true, .separator = ',', .count = MT_COUNT_OF(COLUMNS)};
    for (int i = 0; i < reader->count; i++) {
        const column *own = reader->columns[i] = &COLUMNS[i];
        if (own->read != read_flag) {
            own->read("", (char *)&reader->blank + own->offset, own->size);
        }
    }
    return reader;
}

/* A line that was cut off, with the next start's header after it, may have the right count. */
static bool runs_into_header(char *const *cells, int count)
{
    for (int i = 0; i + 1 < count; i++) {
        if (strstr(cells[i], "#time") && !strcmp(cells[i + 1], "pid")) {
            return true;
        }
    }
    return false;
}

static mt_gcstat_result read_cells(const mt_gcstat_reader *reader, char *const *cells, int count,
                                   mt_record *record, const char **problem)
{
    *record = reader->blank;
    for (int i = 0; i < count; i++) {
        const column *own = reader->is_as_written ? &COLUMNS[i] : reader->columns[i];
        if (!own || own->read(cells[i], (char *)record + own->offset, own->size)) {
            continue;
        }
        /* A cut within the time, at either end of a line, leaves the count of cells right. So
         * does a title that a spreadsheet has put above the header. */
        bool is_title = !reader->has_header && !apr_isdigit(*cells[i]);
        if (runs_into_header(cells, count) ||
            (own->read == read_time && (!*cells[i] || is_title || strchr(cells[i], 'Z')))) {
            return MT_GCSTAT_DAMAGED;
        }
        *problem =
            apr_psprintf(reader->pool, "%s is \"%.40s\", not %s", own->name, cells[i], own->syntax);
        return MT_GCSTAT_INVALID;
    }
    if (record->pid == MT_ABSENT) {
        *problem = "pid is empty";
        return MT_GCSTAT_INVALID;
    }
    if (mt_has_secret(record->key.route)) {
        const mt_route_key old = record->key;
        mt_store_name(record->key.route, sizeof old.route, old.route, MT_ANYWHERE);
    }
    return MT_GCSTAT_SAMPLE;
}

mt_gcstat_result mt_gcstat_read(mt_gcstat_reader *reader, char *line, mt_record *record,
                                const char **problem)
{
    *problem = NULL;
    line += mt_byte_order_mark(line, strlen(line));
    size_t length = strlen(line);
    bool is_ended = length && line[length - 1] == '\n';
    while (length && (line[length - 1] == '\n' || line[length - 1] == '\r')) {
        line[--length] = '\0';
    }
    if (!strncmp(line, "#time", strlen("#time")) && strchr(line, '\r')) {
        *problem = "its lines end in CR alone";
        return MT_GCSTAT_INVALID;
    }
    if (!line[strspn(line, " \t,;\"")]) {
        return MT_GCSTAT_BLANK;
    }
    /* A line of figures starts with a time or a number, unless its columns have been moved. */
    if (!apr_isdigit(*line)) {
        char copy[MT_GCSTAT_LINE_SIZE];
        apr_cpystrn(copy, line, sizeof copy);
        mt_gcstat_result result = is_ended ? read_header(reader, copy, problem) : MT_GCSTAT_DAMAGED;
        if (result != MT_GCSTAT_DAMAGED) {
            return result;
        }
    }
    char *cells[MOST_CELLS];
    int count = split(line, reader->separator, cells);
    while (count > 0 && count > reader->count && !*cells[count - 1]) {
        count--;
    }
    const column *last = reader->columns[reader->count - 1];
    bool may_lack_digits =
        !is_ended && count && *cells[count - 1] && last && last->read != read_flag;
    if (count == reader->count && !may_lack_digits) {
        return read_cells(reader, cells, count, record, problem);
    }
    /* A piped log has no header, and after an upgrade a file goes on under the old one. */
    bool is_of_other_version = reader->is_as_written && is_ended &&
                               (count == FIRST_RELEASE_COLUMNS || count == MT_COUNT_OF(COLUMNS));
    if (is_of_other_version &&
        read_cells(reader, cells, count, record, problem) == MT_GCSTAT_SAMPLE) {
        return MT_GCSTAT_SAMPLE;
    }
    return MT_GCSTAT_DAMAGED;
}
