#include "agent/extras.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/load_costs.h"

enum { GAUGES_STAY_RECENT_MICROS = 100000 };

static struct {
    mt_word gauges[MT_RUNTIME_GAUGE_COUNT];
    mt_word gauges_time; /* 0 until they have been read */
    mt_autoload autoload;
} self;

void mt_extras_read_gauges(mt_gauge_reader *read)
{
    int64_t now = mt_now(), gauges[MT_RUNTIME_GAUGE_COUNT];
    if (llabs(now - MT_LOAD(self.gauges_time)) < GAUGES_STAY_RECENT_MICROS) {
        return;
    }
    for (int i = 0; i < MT_RUNTIME_GAUGE_COUNT; i++) {
        gauges[i] = MT_ABSENT;
    }
    read(gauges);
    for (int i = 0; i < MT_RUNTIME_GAUGE_COUNT; i++) {
        MT_STORE(self.gauges[i], gauges[i]);
    }
    atomic_store(&self.gauges_time, now);
}

void mt_extras_note_autoload(const mt_autoload *found)
{
    self.autoload = *found;
}

void mt_extras_take(mt_wire_record *record)
{
    bool has_gauges = atomic_load(&self.gauges_time) != 0;
    for (int i = 0; i < MT_RUNTIME_GAUGE_COUNT; i++) {
        record->gauges[i] = has_gauges ? MT_LOAD(self.gauges[i]) : MT_ABSENT;
    }
    if (self.autoload.bytes) {
        record->autoload = self.autoload;
        self.autoload.bytes = 0;
    }
}

void mt_extras_keep_load_costs(const char *text)
{
    int saved = errno, file = *text ? memfd_create(MT_LOAD_COSTS_FILE, MFD_CLOEXEC) : -1;
    if (file >= 0 && write(file, text, strlen(text)) != (ssize_t)strlen(text)) {
        close(file);
    }
    errno = saved;
}
