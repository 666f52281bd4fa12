/* The regular expressions by which frameworks choose a route, as people read them. */
#ifndef MEMTRACK_BASE_PATTERNS_H
#define MEMTRACK_BASE_PATTERNS_H

#include "base/numbers.h"

/* What follows the group that `pattern` starts with, and the group's quantifier. */
const char *mt_pattern_group_end(const char *pattern);

/* Writes "^feed/(?P<name>\w+)\.xml$" as Django's path() would have it: "feed/<name>.xml". A part
 * that varies and has no name is "<var>", and an optional part stands in brackets. What is plain
 * already stays as it is. The result is cut to fit `size`, which is not 0. */
void mt_pattern_write_plain(char *out, size_t size, const char *pattern);

#endif
