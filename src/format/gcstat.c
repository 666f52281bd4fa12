#include "format/gcstat.h"

#include <string.h>

#include "format/log_line.h"

#define NAME(name, type, member) "," #name
#define MEASURE_NAME(constant, name, unit, source, title, meaning) "," #name
static const char NAMES[] =
    MT_GCSTAT_COLUMNS(NAME) MT_MEASURES(MEASURE_NAME) MT_GCSTAT_LAST_COLUMNS(NAME) "\n";

/* Guards and doubled quotes at most double a text; no other cell is longer than a time. */
#define CELL_SIZE(name, type, member) char name[MT_LOG_TIME_LENGTH + 1];
struct longest_line {
    MT_GCSTAT_COLUMNS(CELL_SIZE)
    char measures[MT_MEASURE_COUNT][MT_LOG_NUMBER_LENGTH + 1];
    MT_GCSTAT_LAST_COLUMNS(CELL_SIZE)
    mt_route_key texts[2];
    char backends[2][MT_BACKEND_SIZE];
};
_Static_assert(sizeof(struct longest_line) <= MT_GCSTAT_LINE_SIZE, "a line must fit");
_Static_assert(sizeof NAMES <= MT_GCSTAT_LINE_SIZE, "the header must fit");

size_t mt_gcstat_header(char out[MT_GCSTAT_LINE_SIZE])
{
    memcpy(out, NAMES, sizeof NAMES - 1);
    out[0] = '#';
    return sizeof NAMES - 1;
}

static char *put_quoted(char *at, const char *text)
{
    *at++ = '"';
    for (bool starts_cell = true; *text; starts_cell = *text++ == ';') {
        if (starts_cell && strchr(MT_GCSTAT_GUARDED, *text)) {
            *at++ = MT_GCSTAT_GUARD;
        }
        if (*text == '"') {
            *at++ = '"';
        }
        *at++ = *text;
    }
    *at++ = '"';
    return at;
}

static inline char *put_text(char *at, const char *text)
{
    if (!*text) {
        return at;
    }
    /* Letters and the slash, which start nearly every text, need no look-up. */
    bool starts_plainly = *text > '@' || *text == '/' || !strchr(MT_GCSTAT_GUARDED, *text);
    size_t length = 0;
    for (char next;
         (next = text[length]) > ';' || (next && next != ',' && next != ';' && next != '"');) {
        at[length++] = next;
    }
    bool ends_plainly = !text[length] && text[length - 1] != ' ';
    return starts_plainly && ends_plainly ? at + length : put_quoted(at, text);
}

#define put_time mt_log_time
#define put_number mt_log_number
#define put_flag mt_log_number

size_t mt_gcstat_line(char out[MT_GCSTAT_LINE_SIZE], const mt_record *record)
{
    char *at = out;
#define PUT(name, type, member)          \
    at = put_##type(at, record->member); \
    *at++ = ',';
    MT_GCSTAT_COLUMNS(PUT)
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        at = mt_log_number(at, record->values[measure]);
        *at++ = ',';
    }
    MT_GCSTAT_LAST_COLUMNS(PUT)
    at[-1] = '\n';
    return (size_t)(at - out);
}
