/* Measures the programs that a request starts and waits for, by what the kernel says of each as it
 * is reaped. */
#ifndef MEMTRACK_PROBE_PROGRAMS_H
#define MEMTRACK_PROBE_PROGRAMS_H

#include <sys/resource.h>

/* Adds the bindings. Returns NULL, or the name of a function that cannot be wrapped. */
const char *mt_programs_bind(void);

/* This thread starts a process that borrows the worker's memory until it executes its program, as
 * vfork and posix_spawn do. */
void mt_program_spawning(void);

/* This thread has waited for a process that ended with these figures. */
void mt_program_ended(const struct rusage *usage);

#endif
