/* Sizes and durations as people type them. */
#ifndef MEMTRACK_BASE_UNITS_H
#define MEMTRACK_BASE_UNITS_H

#include "base/numbers.h"

/* What the parsers accept, for error messages. */
#define MT_SIZE_SYNTAX "a number of bytes, or a number with K, M or G, such as 512K or 16M"
#define MT_DURATION_SYNTAX "a number of seconds, or a number with s, m, h or d, such as 90s or 4h"

/* Each returns false unless the whole text is a non-negative value of its kind. */
bool mt_parse_count(const char *text, int64_t *count);
bool mt_parse_size(const char *text, int64_t *bytes);
bool mt_parse_duration(const char *text, int64_t *seconds);

#endif
