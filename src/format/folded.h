/* A profile's stacks as the folded lines that other tools draw a flame graph from. */
#ifndef MEMTRACK_FORMAT_FOLDED_H
#define MEMTRACK_FORMAT_FOLDED_H

#include "format/output.h"
#include "model/profile.h"

/* "main (main.c:9);leak (shop.c:40) 4096", a line for each stack. */
void mt_folded_write(const mt_output *out, const mt_profile *profile, mt_amount amount);

#endif
