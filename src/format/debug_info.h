/* Turns offsets in binaries into functions, files and lines, with what is on this machine. It
 * loads libdw when first called, so it is not for httpd's children. */
#ifndef MEMTRACK_FORMAT_DEBUG_INFO_H
#define MEMTRACK_FORMAT_DEBUG_INFO_H

#include "model/profile.h"

typedef struct mt_debug_info mt_debug_info;

/* Finds the binary, by its path or in one of `folders` (const char *, or NULL), and its debug file.
 * Only a file with the same build-id will do. Where there is none, it returns NULL and sets
 * `problem` to words that follow the binary's path. */
mt_debug_info *mt_debug_info_open(apr_pool_t *pool, const mt_binary *binary,
                                  const apr_array_header_t *folders, const char **problem);

bool mt_debug_info_has_lines(const mt_debug_info *info);

/* What to do about missing lines, in words that follow the binary's path. */
const char *mt_debug_info_advice(const mt_debug_info *info);

/* What is known about `frame`, as one or more mt_frame: inlined calls first. */
apr_array_header_t *mt_debug_info_resolve(const mt_debug_info *info, const mt_frame *frame);

#endif
