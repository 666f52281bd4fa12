/* How a child hands work to the collector. */
#ifndef MEMTRACK_HTTPD_MESSAGES_H
#define MEMTRACK_HTTPD_MESSAGES_H

#include "collector/duty.h"

/* In the parent: the eventfd that wakes the collector, or -1 and errno. Every generation has the
 * same one. */
int mt_doorbell(void);

/* Copies a message of up to MT_LONGEST_MESSAGE bytes for the duty that receives its type. It never
 * waits and leaves errno alone, so a wrapper may call it. False if it was dropped, which is
 * counted. */
bool mt_send(mt_message_type type, const void *message, size_t size);

/* Ends its sleep, so that its duties look at the segment. As safe as mt_send. */
void mt_wake_collector(void);

#endif
