/* Tells a recording when the allocation under way is a copy of a string. */
#ifndef MEMTRACK_PROBE_STRINGS_H
#define MEMTRACK_PROBE_STRINGS_H

/* Adds the bindings, before mt_rebind. */
void mt_strings_bind(void);

#endif
