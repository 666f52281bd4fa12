/* A profile's stacks as a flame graph. */
#ifndef MEMTRACK_HTML_FLAME_H
#define MEMTRACK_HTML_FLAME_H

#include "format/output.h"
#include "model/profile.h"

/* A figure for a page in the HTML frame, whose script adds zoom and search. */
void mt_flame_write(const mt_output *out, const mt_profile *profile, mt_amount amount);

#endif
