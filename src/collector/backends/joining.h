/* Makes one record of httpd's and the agent's. docs/measures.md says which figure is whose. */
#ifndef MEMTRACK_COLLECTOR_BACKENDS_JOINING_H
#define MEMTRACK_COLLECTOR_BACKENDS_JOINING_H

#include "collector/duty.h"

/* For the copy that mt_ticket_take made: completes its parked record with whatever the agent has
 * said, and adds that to the table. */
void mt_join(const mt_collector *collector, mt_ticket_place *ticket);

#endif
