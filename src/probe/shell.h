/* Measures the commands of system and popen. libc waits for those by itself and drops their
 * figures, and its running maximum for all children hides any that is not the largest so far. */
#ifndef MEMTRACK_PROBE_SHELL_H
#define MEMTRACK_PROBE_SHELL_H

/* Adds the bindings. Returns NULL, or the name of a function that cannot be wrapped. */
const char *mt_shell_bind(void);

#endif
