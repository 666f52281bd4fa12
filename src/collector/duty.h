/* A duty is one job of the collector, the process that does the slow work for the children. A new
 * one is a file with an mt_duty, and a row in httpd/collector.c.
 *
 * The collector has one thread and runs as the server's user. The parent forks it after each
 * reading of the configuration, and again if it dies. So it inherits whatever the parent has set
 * or opened by then, and what must outlast a reload or a kill belongs in the segment. */
#ifndef MEMTRACK_COLLECTOR_DUTY_H
#define MEMTRACK_COLLECTOR_DUTY_H

#include "store/segment.h"

typedef enum { MT_SAY_NOTICE, MT_SAY_WARNING } mt_say_level;

typedef struct {
    const mt_segment *segment;
    int generation;
    apr_pool_t *pool;    /* lasts as long as the process */
    apr_pool_t *scratch; /* cleared after each round of the loop */
    apr_time_t now;      /* when this round began */
    /* Writes a line of the error log. */
    void (*say)(mt_say_level level, apr_status_t status, const char *text);
} mt_collector;

/* Any member may be left out. While one of these functions waits, all duties do. */
typedef struct {
    void (*start)(const mt_collector *collector);

    /* Gets each message of this type. Any child can have written anything in it. */
    mt_message_type message_type;
    void (*receive)(const mt_collector *collector, const void *message, size_t size);

    /* `descriptor` is asked before each wait, and may answer -1. `read` is called when that is
     * readable or closed, and takes a bounded amount. */
    int (*descriptor)(void);
    void (*read)(const mt_collector *collector);

    /* Called this often, but only every ten seconds once no message or input has come for a few. */
    apr_interval_time_t tick_interval;
    void (*tick)(const mt_collector *collector);

    /* Called at the end of each round, to write out what the calls above have buffered. */
    void (*flush)(const mt_collector *collector);

    /* Before an orderly exit. `is_last` if httpd stops; otherwise a new collector follows. */
    void (*finish)(const mt_collector *collector, bool is_last);
} mt_duty;

#endif
