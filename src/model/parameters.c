#include "model/parameters.h"

#include <string.h>

#include <apr_lib.h>

enum { MOST_SEGMENTS = MT_URL_SIZE };

typedef struct {
    const char *text;
    int count;
    uint8_t ends[MOST_SEGMENTS]; /* each starts after the slash that ends the one before */
} segments;

_Static_assert(MT_URL_SIZE <= UINT8_MAX && MT_ROUTE_SIZE <= MT_URL_SIZE, "an end fits in a byte");

/* A regular expression has slashes and question marks inside its brackets. */
static void split(segments *self, const char *text, bool is_pattern)
{
    int at = 0, depth = 0;
    self->text = text;
    self->count = 0;
    for (; at < MOST_SEGMENTS - 1 && text[at] && (is_pattern || text[at] != '?'); at++) {
        depth += is_pattern *
                 ((text[at] == '(' || text[at] == '[') - (text[at] == ')' || text[at] == ']'));
        if (text[at] == '/' && depth <= 0 && text[at + 1] && text[at + 1] != '?') {
            self->ends[self->count++] = (uint8_t)at;
        }
    }
    self->ends[self->count++] = (uint8_t)(at - (at && text[at - 1] == '/'));
}

static const char *start_of(const segments *self, int number)
{
    return self->text + (number ? self->ends[number - 1] + 1 : 0);
}

static size_t length_of(const segments *self, int number)
{
    return (size_t)mt_max(self->text + self->ends[number] - start_of(self, number), 0);
}

/* As in "<str:token>", "(?P<key>.+)", "{reset_code}" or ":token". */
static bool names_secret(const segments *pattern, int number)
{
    if (number < 0 || number >= pattern->count) {
        return false;
    }
    const char *at = start_of(pattern, number), *end = at + length_of(pattern, number);
    for (at += strcspn(at, "<{:"); at < end; at++) {
        const char *word = at;
        while (apr_isalpha(*at)) {
            at++;
        }
        size_t length = (size_t)(at - word);
        if (mt_word_announces_secret(word, length) ||
            (length == strlen("code") && !strncmp(word, "code", length))) {
            return true;
        }
    }
    return false;
}

static bool is_literal(const segments *pattern, const char *text, size_t length)
{
    for (int i = 0; i < pattern->count; i++) {
        if (length_of(pattern, i) == length && !memcmp(start_of(pattern, i), text, length)) {
            return true;
        }
    }
    return false;
}

/* A proxy may have taken segments off the path's start, and one parameter may span several. So each
 * segment is matched with the pattern's from both ends. `out` has room for an MT_SECRET_MARK in
 * every segment. */
static void hide_named(char *out, const char *url, const char *name)
{
    segments path, pattern;
    split(&path, url, false);
    split(&pattern, name, true);
    for (int i = 0; i < path.count; i++) {
        const char *start = start_of(&path, i);
        size_t length = length_of(&path, i);
        if (length &&
            (names_secret(&pattern, i) || names_secret(&pattern, i + pattern.count - path.count)) &&
            !is_literal(&pattern, start, length)) {
            out = stpcpy(mempcpy(out, url, (size_t)(start - url)), MT_SECRET_MARK);
            url = start + length;
        }
    }
    memcpy(out, url, strlen(url) + 1);
}

MT_WARM void mt_url_hide_parameters(char url[MT_URL_SIZE], const char *name)
{
    if (!*name || *name == '?') {
        return;
    }
    char whole[MOST_SEGMENTS * sizeof MT_SECRET_MARK];
    url[MT_URL_SIZE - 1] = '\0'; /* it may come from the segment */
    if (*name == '/' && strpbrk(name, "<{:")) {
        hide_named(whole, url, name);
    }
    else {
        memcpy(whole, url, strlen(url) + 1);
    }
    mt_store_name(url, MT_URL_SIZE, whole, MT_IN_PARAMETER);
}
