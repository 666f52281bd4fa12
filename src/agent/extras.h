/* What an agent tells of its interpreter and its application, beside a request's own figures. */
#ifndef MEMTRACK_AGENT_EXTRAS_H
#define MEMTRACK_AGENT_EXTRAS_H

#include "base/wire.h"
#include "runtime/gauges.h"

/* With the interpreter's lock, late in a request. It reads ten times a second at most. */
void mt_extras_read_gauges(mt_gauge_reader *read);

/* For the request under way, in a worker that has one thread. */
void mt_extras_note_autoload(const mt_autoload *found);

/* Fills in those parts of a record. */
void mt_extras_take(mt_wire_record *record);

/* Keeps the text that load_costs.h describes, for as long as the process and its forks live. */
void mt_extras_keep_load_costs(const char *text);

#endif
