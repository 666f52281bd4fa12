/* What each file of an application cost to load, as its agent leaves it for `memtrack boot`.
 *
 * A worker holds it in a memfd of this name, which the command reads through /proc. Each line is
 * the rise in anonymous memory in bytes, without that of the files which it loaded in turn; a
 * space; and the file's path. */
#ifndef MEMTRACK_BASE_LOAD_COSTS_H
#define MEMTRACK_BASE_LOAD_COSTS_H

#define MT_LOAD_COSTS_FILE "memtrack-load-costs"

#endif
