#include "cli/terminal/escape.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

/* Direction overrides count as printable, yet they reorder the rest of the line. */
static bool is_harmless(wchar_t character)
{
    return iswprint((wint_t)character) &&
           !wcschr(L"\u202a\u202b\u202d\u202e\u2066\u2067\u2068", character);
}

size_t mt_escaped_size(const char *text)
{
    return strlen(text) * strlen("\\xNN") + 1;
}

int mt_escape(char *escaped, const char *text, const char *punctuation)
{
    const char *end = text + strlen(text);
    char *at = escaped;
    int width = 0;
    while (text < end) {
        wchar_t character = 0;
        int length = mbtowc(&character, text, (size_t)(end - text));
        if (length <= 0 || !is_harmless(character)) {
            int written = snprintf(at, sizeof "\\xNN", "\\x%02x", (unsigned char)*text++);
            at += written;
            width += written;
            continue;
        }
        if (strchr(punctuation, *text)) {
            *at++ = '\\';
            width++;
        }
        at = mempcpy(at, text, (size_t)length);
        text += length;
        width += wcwidth(character);
    }
    *at = '\0';
    return width;
}
