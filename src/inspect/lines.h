/* The stacks that tell how a holder is filled, in a worker's copy. */
#ifndef MEMTRACK_INSPECT_LINES_H
#define MEMTRACK_INSPECT_LINES_H

#include "inspect/comparison.h"

/* Writes what has been seen since the last inspection: the stack that stores into the holder, and
 * the one that allocated most of what it holds. Returns how many it wrote, and notes them in the
 * holder's history. */
int mt_holder_lines(const mt_comparison *comparison, mt_compared_holder *holder,
                    mt_line_note lines[MT_LINES_PER_HOLDER]);

#endif
