/* A finished request as a message to the collector: its figures, then its texts without the room
 * that they do not use. */
#ifndef MEMTRACK_FORMAT_RECORD_MESSAGE_H
#define MEMTRACK_FORMAT_RECORD_MESSAGE_H

#include "model/record.h"

/* Returns the size. The URL is left out unless `has_url`. */
size_t mt_record_pack(char message[sizeof(mt_record)], const mt_record *record, bool has_url);

/* The message may hold anything. Unless this returns false, the record is safe to format. */
bool mt_record_unpack(mt_record *record, const char *message, size_t size);

#endif
