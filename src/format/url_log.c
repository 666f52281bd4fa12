#include "format/url_log.h"

#include <string.h>

#include "format/log_line.h"

/* Room for the time, the figures with their names, and the mark. */
enum { FIGURES_SIZE = 512 };
_Static_assert(FIGURES_SIZE + 3 * (MT_VHOST_SIZE + MT_METHOD_SIZE + MT_URL_SIZE) <=
                   MT_URL_LOG_LINE_SIZE,
               "a line must fit with every byte of its texts percent-encoded");

static inline char *put_figure(char *at, const char *label, int64_t value)
{
    at = stpcpy(at, label);
    return value == MT_ABSENT ? stpcpy(at, "-") : mt_log_number(at, value);
}

/* Always one word, so that the fields keep their places. */
static char *put_word(char *at, const char *text)
{
    at = stpcpy(at, *text ? " " : " -");
    for (; *text; text++) {
        if (*text == '*' || *text == ' ') {
            at = stpcpy(at, *text == '*' ? "%2A" : "%20");
        }
        else {
            *at++ = *text;
        }
    }
    return at;
}

size_t mt_url_log_line(char out[MT_URL_LOG_LINE_SIZE], const mt_record *record)
{
    char *at = mt_log_time(out, record->time);
    at = put_figure(at, " pid=", record->pid);
    at = put_figure(at, " status=", record->status);
    at = put_figure(at, " rss_bytes=", record->size.rss_bytes);
    at = put_figure(at, " vsize_bytes=", record->size.vsize_bytes);
    at = put_figure(at, " rss_delta_bytes=", record->values[MT_RSS_DELTA_BYTES]);
    at = put_figure(at, " vsize_delta_bytes=", record->values[MT_VSIZE_DELTA_BYTES]);
    at = put_figure(at, " peak_bytes=", record->values[MT_PEAK_BYTES]);
    at = put_figure(at, " overlapped=", record->overlapped);
    at = put_word(at, record->key.vhost);
    at = put_word(at, record->key.method);
    at = put_word(at, record->url);
    at = stpcpy(at, record->greedy ? " ***" : "");
    *at++ = '\n';
    return (size_t)(at - out);
}
