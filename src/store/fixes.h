/* Whether a route's spikes have stopped since its code changed, or its workers were replaced. */
#ifndef MEMTRACK_STORE_FIXES_H
#define MEMTRACK_STORE_FIXES_H

#include "store/table.h"

/* Call it for each spike. */
void mt_fix_note_spike(mt_row *row, apr_time_t now);

/* The file of the route's culprit of that kind was changed at `time`. */
void mt_fix_note_change(mt_row *row, bool is_leak, apr_time_t time);

/* Sets `since_reload` and `is_spike_fixed` of a route that has spikes. The growth rule's answer
 * must be in it already, and is not overruled. */
void mt_fix_read(const mt_row *row, mt_route *route);

#endif
