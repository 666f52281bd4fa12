/* Makes any text safe for a terminal. It needs only libc. */
#ifndef MEMTRACK_CLI_TERMINAL_ESCAPE_H
#define MEMTRACK_CLI_TERMINAL_ESCAPE_H

#include <stddef.h>

/* The bytes that mt_escape may write for that text, with the NUL. */
size_t mt_escaped_size(const char *text);

/* Writes `text` with control characters and invalid UTF-8 as \xNN, and with a backslash before each
 * character of `punctuation`. Returns the result's width in columns. */
int mt_escape(char *escaped, const char *text, const char *punctuation);

#endif
