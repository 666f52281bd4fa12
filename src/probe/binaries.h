/* Which program or library an address lies in, found without the loader's lock. Its holder may be
 * waiting for the interpreter that called malloc. */
#ifndef MEMTRACK_PROBE_BINARIES_H
#define MEMTRACK_PROBE_BINARIES_H

#include <link.h>
#include <stdbool.h>

typedef struct {
    const struct link_map *map;
    const ElfW(Ehdr) * start; /* of a library's mapping */
    const void *rule_index;   /* its section .eh_frame_hdr, or NULL */
} mt_binary;

/* False if it lies in none. The result is valid while that binary stays loaded, as one does whose
 * code is on this thread's stack. Safe in a signal handler; it may change errno. */
bool mt_binary_at(const void *address, mt_binary *found);

/* The same from the loader's public list, which is all that glibc offers before 2.35. It costs a
 * few system calls for a library that came by dlopen. */
bool mt_binary_search(const void *address, mt_binary *found);

#endif
