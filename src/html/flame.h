/* A profile's stacks as a flame graph, or as the folded lines that other tools draw one from. */
#ifndef MEMTRACK_HTML_FLAME_H
#define MEMTRACK_HTML_FLAME_H

#include "format/output.h"
#include "model/profile.h"

/* A figure for a page in the HTML frame, whose script adds zoom and search. `amount` is one of
 * the two in bytes. */
void mt_flame_write(const mt_output *out, const mt_profile *profile, mt_amount amount);

/* "main;handle;leak 4096", a line for each stack. */
void mt_folded_write(const mt_output *out, const mt_profile *profile, mt_amount amount);

#endif
