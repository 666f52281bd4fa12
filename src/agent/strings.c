#include "agent/strings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/atomics.h"
#include "base/hash.h"
#include "base/hints.h"

MT_LARGE _Atomic uint64_t mt_agent_sightings[MT_SIGHTINGS];

void mt_agent_describe(const char *text, size_t length, bool shows_content,
                       char label[MT_LABEL_SIZE])
{
    uint64_t hash = mt_hash(0, text, length);
    if (atomic_exchange(&mt_agent_sightings[hash % MT_SIGHTINGS], hash) == hash) {
        int shown = shows_content ? (int)mt_min((int64_t)length, MT_SHOWN_STRING_BYTES) : 0;
        (void)snprintf(label, MT_LABEL_SIZE, "%" PRIx64 " %zx:%.*s", hash, length, shown, text);
    }
}
