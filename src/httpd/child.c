#include "httpd/child.h"

#include <stdlib.h>

#include "base/process.h"

/* How long a reading of the size is cached. The time doubles while a busy child's size is
 * steady. */
enum { RECENT_MICROS = 10000, LONGEST_RECENT_MICROS = 80000 };

mt_child_state mt_self;

static struct {
    mt_word time, recent_micros, rss_bytes, anon_bytes, vsize_bytes;
} last_size;

MT_WARM mt_process_size mt_child_read_size(apr_time_t now)
{
    mt_process_size size = mt_process_own_size();
    int64_t recent = MT_LOAD(last_size.recent_micros), age = llabs(now - MT_LOAD(last_size.time));
    if (size.anon_bytes != MT_LOAD(last_size.anon_bytes) || age >= recent + RECENT_MICROS) {
        MT_STORE(last_size.recent_micros, RECENT_MICROS);
    }
    else if (age >= recent) {
        MT_STORE(last_size.recent_micros, mt_min(2 * recent, LONGEST_RECENT_MICROS));
    }
    MT_STORE(last_size.rss_bytes, size.rss_bytes);
    MT_STORE(last_size.anon_bytes, size.anon_bytes);
    MT_STORE(last_size.vsize_bytes, size.vsize_bytes);
    MT_STORE(last_size.time, now);
    mt_child_set_size(mt_self.slot, size);
    MT_STORE(mt_self.slot->ledger_interval_bytes, MT_LOAD(mt_the_ledger.interval));
    return size;
}

MT_HOT bool mt_child_recent_size(apr_time_t now, mt_process_size *size)
{
    *size = (mt_process_size){MT_LOAD(last_size.rss_bytes), MT_LOAD(last_size.anon_bytes),
                              MT_LOAD(last_size.vsize_bytes)};
    /* Without the heap probe, nothing tells which requests could have moved it. */
    return mt_self.probes.states.heap &&
           llabs(now - MT_LOAD(last_size.time)) < MT_LOAD(last_size.recent_micros);
}
