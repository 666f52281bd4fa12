#include "base/patterns.h"

#include <string.h>

#define NAMED_GROUP "(?P<"
#define UNNAMED "<var>" /* as in Django's own documentation pages */

enum { DEEPEST_GROUP = 8 };

typedef struct {
    char *at, *end;
    const char *after_unnamed; /* so that "[a-z]\w+" is one part */
} writer;

static void put(writer *out, const char *text, size_t length)
{
    out->at = mempcpy(out->at, text, (size_t)mt_min((int64_t)length, out->end - out->at));
}

static void put_unnamed(writer *out)
{
    if (out->at != out->after_unnamed) {
        put(out, UNNAMED, strlen(UNNAMED));
        out->after_unnamed = out->at;
    }
}

static const char *quantifier_end(const char *at)
{
    const char *bounds = *at == '{' ? at + 1 + strspn(at + 1, "0123456789,") : at;
    at = bounds > at && *bounds == '}' ? bounds + 1 : at;
    return at + strspn(at, "?*+");
}

/* After an escape, a class in square brackets, or one character. */
static const char *atom_end(const char *at)
{
    if (*at != '[') {
        return at + 1 + (*at == '\\' && at[1]);
    }
    while (*++at && *at != ']') {
        at += *at == '\\' && at[1];
    }
    return at + (*at != '\0');
}

static const char *bracket_end(const char *at)
{
    int depth = 0;
    do {
        depth += (*at == '(') - (*at == ')');
        at = atom_end(at);
    } while (*at && depth);
    return at;
}

const char *mt_pattern_group_end(const char *pattern)
{
    return quantifier_end(bracket_end(pattern));
}

/* With the names of the groups inside it, since any of them may tell of a secret. */
static void put_names(writer *out, const char *group, const char *end)
{
    for (const char *at = group; at && at < end; at = strstr(at, NAMED_GROUP)) {
        put(out, at == group ? "<" : ",", 1);
        at += strlen(NAMED_GROUP);
        put(out, at, strcspn(at, ">"));
    }
    put(out, ">", 1);
}

static void put_parts(writer *out, const char *at, const char *end, int depth);

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_GROUP bounds it */
static void put_group(writer *out, const char *group, int depth)
{
    const char *end = bracket_end(group), *inner_end = end - (end[-1] == ')');
    bool only_groups = !strncmp(group, "(?:", strlen("(?:"));
    const char *inner = group + (only_groups ? strlen("(?:") : 1);
    if (!strncmp(group, NAMED_GROUP, strlen(NAMED_GROUP))) {
        put_names(out, group, end);
    }
    else if (depth == DEEPEST_GROUP) {
        put_unnamed(out);
    }
    else if (*inner != '?') { /* flags and assertions match no text */
        size_t length = (size_t)mt_max(inner_end - inner, 0);
        bool is_optional = *end == '?' || *end == '*';
        bool is_literal = !only_groups && strcspn(inner, "\\[(.") >= length;
        bool has_brackets = is_optional || is_literal || memchr(inner, '|', length);
        put(out, "(", has_brackets);
        put_parts(out, inner, inner_end, depth + 1);
        put(out, ")", has_brackets);
    }
}

/* A dot or a plus after a letter is taken for itself, as it is in a pattern from path(). */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void put_parts(writer *out, const char *at, const char *end, int depth)
{
    while (at < end) {
        const char *next = atom_end(at);
        bool is_escape = *at == '\\' && at[1];
        if (*at == '(') {
            put_group(out, at, depth);
            next = mt_pattern_group_end(at);
        }
        else if (*at == '[' || (is_escape && strchr("dDsSwW", at[1])) ||
                 (*at == '.' && quantifier_end(next) > next)) {
            put_unnamed(out);
            next = quantifier_end(next);
        }
        else if (is_escape ? !strchr("AZbB", at[1]) : !strchr("^$?", *at)) {
            put(out, next - 1, 1);
        }
        at = next;
    }
}

void mt_pattern_write_plain(char *out, size_t size, const char *pattern)
{
    writer to = {out, out + size - 1, NULL};
    put_parts(&to, pattern, strchr(pattern, '\0'), 0);
    *to.at = '\0';
}
