/* A worker's part in the table of duplicate strings. It lacks the key of the fingerprints, so it
 * sends a plain hash, of which the collector makes one. */
#ifndef MEMTRACK_AGENT_STRINGS_H
#define MEMTRACK_AGENT_STRINGS_H

#include "base/sample.h"

/* For mt_account_events.describe. */
void mt_agent_describe(const char *text, size_t length, bool shows_content,
                       char label[MT_LABEL_SIZE]);

#endif
