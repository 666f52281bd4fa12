/* The duty that writes the state file and the hours file. */
#ifndef MEMTRACK_COLLECTOR_STATE_H
#define MEMTRACK_COLLECTOR_STATE_H

#include "collector/duty.h"
#include "collector/state_files.h"

/* The parent sets it. NULL if nothing is saved. */
extern const mt_state_place *mt_state;

extern const mt_duty mt_state_duty;

#endif
