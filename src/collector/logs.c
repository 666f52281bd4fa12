#include "collector/logs.h"

#include <apr_strings.h>

#include "format/record_message.h"

/* Opening and writing a file costs as much as formatting hundreds of lines. So lines are buffered
 * for this long after the last write, or until there are this many. */
enum { GATHERING_MICROS = 160000, ENOUGH_LINES = 512 };

MT_HOT_DATA mt_log_use mt_log_uses[MT_LOG_KINDS];

static apr_pool_t *lines_pool;
static int64_t waiting_lines;
static apr_time_t written_time;

static void log_loss(const mt_collector *collector, const mt_log_use *use, mt_log_loss loss)
{
    MT_ADD(collector->segment->header->dropped_log_lines, loss.lines);
    if (loss.reason && mt_segment_is_first(collector->segment, use->topic, collector->generation)) {
        const char *advice = use->log->folder && use->log->folder->refusal
                                 ? ". httpd may not rename or delete files there, so give it a "
                                   "path without " MT_PID_MARK ", and rotate that"
                                 : "";
        collector->say(MT_SAY_WARNING, loss.reason,
                       apr_psprintf(collector->scratch,
                                    "%s: cannot write %s, so lines are being dropped%s",
                                    use->directive, use->target, advice));
    }
}

static void start(const mt_collector *collector)
{
    apr_pool_create(&lines_pool, collector->pool);

    /* Lines that a killed collector had buffered are lost. */
    mt_header *header = collector->segment->header;
    MT_ADD(header->dropped_log_lines, atomic_exchange(&header->waiting_log_lines, 0));
    for (const mt_log_use *use = mt_log_uses; use < mt_log_uses + MT_LOG_KINDS; use++) {
        if (use->log) {
            log_loss(collector, use, mt_log_start(use->log));
        }
    }
}

void mt_logs_write(const mt_collector *collector, const mt_record *record)
{
    for (mt_log_kind kind = 0; kind < MT_LOG_KINDS; kind++) {
        if (mt_log_wants(kind, record)) {
            MT_STORE(collector->segment->header->waiting_log_lines, ++waiting_lines);
            mt_log_add(mt_log_uses[kind].log, record, lines_pool);
        }
    }
}

static void receive(const mt_collector *collector, const void *message, size_t size)
{
    mt_record record;
    if (mt_record_unpack(&record, message, size)) {
        mt_logs_write(collector, &record);
    }
    else {
        MT_ADD(collector->segment->ring->dropped, 1);
    }
}

static void write_lines(const mt_collector *collector)
{
    for (const mt_log_use *use = mt_log_uses; use < mt_log_uses + MT_LOG_KINDS; use++) {
        if (use->log) {
            log_loss(collector, use, mt_log_flush(use->log, collector->segment->backends));
        }
    }
    MT_STORE(collector->segment->header->waiting_log_lines, waiting_lines = 0);
    apr_pool_clear(lines_pool);
    written_time = collector->now;
}

static void flush(const mt_collector *collector)
{
    if (waiting_lines >= ENOUGH_LINES ||
        (waiting_lines && (uint64_t)(collector->now - written_time) >= GATHERING_MICROS)) {
        write_lines(collector);
    }
}

static void finish(const mt_collector *collector, bool is_last)
{
    write_lines(collector);
}

const mt_duty mt_logs_duty = {.start = start,
                              .message_type = MT_MESSAGE_REQUEST,
                              .receive = receive,
                              .flush = flush,
                              .finish = finish};
