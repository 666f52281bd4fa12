/* Turns offsets in binaries into functions, files and lines, with what is on this machine. */
#ifndef MEMTRACK_FORMAT_SYMBOLS_H
#define MEMTRACK_FORMAT_SYMBOLS_H

#include "model/profile.h"

typedef struct mt_symbols mt_symbols;

/* Finds the binary, by its path or in one of `folders` (const char *), and its debug file. Only
 * a file with the same build-id will do. Returns NULL and sets `problem` where there is none. */
mt_symbols *mt_symbols_open(apr_pool_t *pool, const mt_binary *binary,
                            const apr_array_header_t *folders, const char **problem);

/* Where the binary was found. */
const char *mt_symbols_path(const mt_symbols *symbols);

/* What is known about `frame`, as one or more mt_frame: inlined calls first. */
apr_array_header_t *mt_symbols_resolve(const mt_symbols *symbols, const mt_frame *frame);

#endif
