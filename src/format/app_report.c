#include "format/app_report.h"

#include <string.h>

#include <apr_lib.h>
#include <apr_strings.h>

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define ALPHANUMERIC DIGITS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The RFC allows fewer decimals, but a ratio as a language prints it is not ambiguous. */
enum { MOST_INTEGER_DIGITS = 15, MOST_DECIMALS = 20 };

typedef struct {
    const char *at;
    apr_pool_t *pool;
} parser;

typedef struct {
    enum { OTHER, INTEGER, DECIMAL, STRING, LIST } type;
    double number; /* exact for any integer of that many digits */
    const char *text;
} item;

static bool take(parser *in, char expected)
{
    bool is_there = *in->at == expected;
    in->at += is_there;
    return is_there;
}

static size_t skip(parser *in, const char *characters)
{
    size_t length = strspn(in->at, characters);
    in->at += length;
    return length;
}

static const char *parse_key(parser *in)
{
    const char *start = in->at;
    return skip(in, LOWER "*") + skip(in, LOWER DIGITS "_-.*") && strchr(LOWER "*", *start)
               ? apr_pstrndup(in->pool, start, (size_t)(in->at - start))
               : NULL;
}

/* Not strtod, whose decimal point follows a locale that any PHP script can set. */
static bool parse_number(parser *in, item *value)
{
    double sign = take(in, '-') ? -1 : 1, digits = 0, scale = 1;
    const char *start = in->at;
    size_t whole = skip(in, DIGITS);
    value->type = take(in, '.') ? DECIMAL : INTEGER;
    size_t decimals = skip(in, DIGITS);
    for (const char *at = start; at < in->at; at++) {
        digits = *at == '.' ? digits : digits * 10 + (*at - '0');
        scale *= at > start + whole ? 10 : 1;
    }
    value->number = sign * digits / scale;
    return whole && whole <= MOST_INTEGER_DIGITS && decimals <= MOST_DECIMALS &&
           (decimals || value->type == INTEGER);
}

static bool parse_string(parser *in, item *value)
{
    const char *start = in->at;
    for (; *in->at != '"'; in->at++) {
        bool is_escaped = take(in, '\\');
        if (*in->at < ' ' || *in->at > '~' || (is_escaped && !strchr("\"\\", *in->at))) {
            return false;
        }
    }
    char *text = apr_pstrndup(in->pool, start, (size_t)(in->at++ - start)), *to = text;
    for (const char *from = text; *from; from++) {
        from += *from == '\\';
        *to++ = *from;
    }
    *to = '\0';
    *value = (item){.type = STRING, .text = text};
    return true;
}

static bool parse_bare_item(parser *in, item *value)
{
    *value = (item){.type = OTHER};
    if (take(in, '"')) {
        return parse_string(in, value);
    }
    if (take(in, '?')) {
        return take(in, '0') || take(in, '1');
    }
    if (take(in, ':')) {
        skip(in, ALPHANUMERIC "+/=");
        return take(in, ':');
    }
    if (*in->at == '-' || apr_isdigit(*in->at)) {
        return parse_number(in, value);
    }
    return (apr_isalpha(*in->at) || *in->at == '*') && skip(in, ALPHANUMERIC "!#$%&'*+-.^_`|~:/");
}

static bool set_count(int64_t *count, const item *value)
{
    bool is_count = value->type == INTEGER && value->number >= 0;
    *count = is_count ? (int64_t)value->number : MT_ABSENT;
    return is_count;
}

static int64_t *span_member(mt_reported_span *span, const char *key)
{
    const struct {
        const char *key;
        int64_t *member;
    } members[] = {{"depth", &span->depth},
                   {"count", &span->count},
                   {"micros", &span->figures.micros},
                   {"peak_bytes", &span->figures.peak_bytes},
                   {"heap_bytes", &span->figures.heap_bytes},
                   {"heap_calls", &span->figures.heap_calls},
                   {"objects", &span->figures.objects},
                   {"gc_runs", &span->figures.gc_runs},
                   {"gc_micros", &span->figures.gc_micros}};
    for (size_t i = 0; i < MT_COUNT_OF(members); i++) {
        if (!strcmp(key, members[i].key)) {
            return members[i].member;
        }
    }
    return NULL;
}

/* `span` takes those that it knows, unless it is NULL. */
static bool parse_parameters(parser *in, mt_reported_span *span)
{
    while (take(in, ';')) {
        skip(in, " ");
        const char *key = parse_key(in);
        item value = {.type = OTHER};
        if (!key || (take(in, '=') && !parse_bare_item(in, &value))) {
            return false;
        }
        int64_t *member = span ? span_member(span, key) : NULL;
        if (member && !set_count(member, &value)) {
            return false;
        }
    }
    return true;
}

/* `spans` takes its items, unless it is NULL. */
static bool parse_inner_list(parser *in, mt_list *spans)
{
    static const mt_span_figures none = {MT_ABSENT, MT_ABSENT, MT_ABSENT, MT_ABSENT,
                                         MT_ABSENT, MT_ABSENT, MT_ABSENT, MT_ABSENT,
                                         MT_ABSENT, MT_ABSENT, MT_ABSENT};
    for (skip(in, " "); !take(in, ')');) {
        item value;
        if (!parse_bare_item(in, &value) || (spans && value.type != STRING)) {
            return false;
        }
        mt_reported_span *span = spans ? apr_array_push(spans) : NULL;
        if (span) {
            *span = (mt_reported_span){.name = value.text, .count = 1, .figures = none};
        }
        if (!parse_parameters(in, span) || (!skip(in, " ") && *in->at != ')')) {
            return false;
        }
    }
    return true;
}

static bool set_member(mt_app_report *report, const char *key, const item *value)
{
    if (!strcmp(key, "route")) {
        report->route = value->text && *value->text ? value->text : NULL;
        return value->type == STRING;
    }
    if (!strcmp(key, "spans")) {
        return value->type == LIST;
    }
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        if (mt_is_reported(measure) && !strcmp(key, mt_measures[measure].name + strlen("app_"))) {
            return set_count(&report->values[measure], value);
        }
    }
    if (value->type == INTEGER || value->type == DECIMAL) {
        APR_ARRAY_PUSH(report->gauges, mt_gauge) = (mt_gauge){key, value->number};
    }
    return true;
}

static bool parse_member(parser *in, mt_app_report *report)
{
    const char *key = parse_key(in);
    item value = {.type = OTHER};
    bool is_sound = key != NULL;
    if (is_sound && take(in, '=')) {
        value.type = LIST;
        is_sound = take(in, '(') ? parse_inner_list(in, strcmp(key, "spans") ? NULL : report->spans)
                                 : parse_bare_item(in, &value);
    }
    return is_sound && parse_parameters(in, NULL) && set_member(report, key, &value);
}

bool mt_app_report_parse(const char *text, mt_app_report *report, apr_pool_t *pool)
{
    if (strnlen(text, MT_LONGEST_APP_REPORT + 1) > MT_LONGEST_APP_REPORT) {
        return false;
    }
    *report = (mt_app_report){.gauges = apr_array_make(pool, 1, sizeof(mt_gauge)),
                              .spans = apr_array_make(pool, 1, sizeof(mt_reported_span))};
    for (int measure = 0; measure < MT_MEASURE_COUNT; measure++) {
        report->values[measure] = MT_ABSENT;
    }
    parser in = {text, pool};
    skip(&in, " \t");
    if (!*in.at) {
        return true;
    }
    do {
        skip(&in, " \t");
        if (!parse_member(&in, report)) {
            return false;
        }
        skip(&in, " \t");
    } while (take(&in, ','));
    return !*in.at;
}
