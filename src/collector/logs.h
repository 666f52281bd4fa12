/* The duty of writing the gcstat log and the URL log. */
#ifndef MEMTRACK_COLLECTOR_LOGS_H
#define MEMTRACK_COLLECTOR_LOGS_H

#include "collector/duty.h"
#include "collector/log.h"

typedef enum { MT_GCSTAT_LOG, MT_URL_LOG, MT_LOG_KINDS } mt_log_kind;

typedef struct {
    mt_log *log; /* NULL if it is off */
    bool is_for_greedy_only;
    const char *directive, *target;
    mt_once_topic topic; /* for saying that it drops lines */
} mt_log_use;

/* The parent sets them up. */
extern mt_log_use mt_log_uses[MT_LOG_KINDS];

static inline bool mt_log_wants(mt_log_kind kind, const mt_record *record)
{
    return mt_log_uses[kind].log && (record->greedy || !mt_log_uses[kind].is_for_greedy_only);
}

extern const mt_duty mt_logs_duty;

/* For another duty that has a finished request. Its texts are printable ASCII. */
void mt_logs_write(const mt_collector *collector, const mt_record *record);

#endif
