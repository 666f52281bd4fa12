#include "model/php_error.h"

#include <stdlib.h>
#include <string.h>

#define FATAL "PHP Fatal error:  "
#define EXHAUSTED "Allowed memory size of "

enum { FIRST_SERVER_ERROR = 500 };

static const int64_t MOST_BYTES = (int64_t)1 << 44;

/* Both advance `at`, which stays NULL after a failure. */
static void take_words(const char **at, const char *words)
{
    *at = *at && !strncmp(*at, words, strlen(words)) ? *at + strlen(words) : NULL;
}

static int64_t take_number(const char **at)
{
    enum { MOST_DIGITS = 20 };
    size_t digits = *at ? strspn(*at, "0123456789") : 0;
    int64_t number = digits ? mt_min(strtoll(*at, NULL, 10), MOST_BYTES) : 0;
    *at = digits && digits <= MOST_DIGITS ? *at + digits : NULL;
    return number;
}

/* A script can log what a client sent, so the phrase counts only at the start of a message: after
 * what php-fpm, mod_fcgid or mod_proxy_fcgi put there, or php-cgi's line break as httpd logs it. */
static const char *find_message(const char *text, const char *phrase)
{
    static const char *const leads[] = {"PHP message: ", "mod_fcgid: stderr: ", "Got error '",
                                        "\\n"};
    const char *at = strstr(text, phrase);
    for (; at && at > text; at = strstr(at + 1, phrase)) {
        for (size_t i = 0; i < MT_COUNT_OF(leads); i++) {
            size_t length = strlen(leads[i]);
            if ((size_t)(at - text) >= length && !strncmp(at - length, leads[i], length)) {
                return at;
            }
        }
    }
    return at;
}

static bool parse(const char *at, mt_php_error *error)
{
    static const char before_line[] = " on line ";
    take_words(&at, FATAL EXHAUSTED);
    int64_t limit_bytes = take_number(&at);
    take_words(&at, " bytes exhausted (tried to allocate ");
    int64_t tried_bytes = take_number(&at);
    take_words(&at, " bytes) in ");
    const char *file = at, *end = at ? strstr(at, before_line) : NULL;
    at = end;
    take_words(&at, before_line);
    int64_t line = take_number(&at);
    if (!at || !end || line > INT32_MAX) {
        return false;
    }
    /* PHP says "in Unknown on line 0" where no script was running. */
    *error = (mt_php_error){mt_max(line, 1), mt_max(limit_bytes - tried_bytes, 0), tried_bytes, ""};
    size_t length = line ? (size_t)mt_min(end - file, sizeof error->file - 1) : 0;
    memcpy(error->file, end - length, length);
    return true;
}

/* Past what httpd and php-fpm put before a script's own text. */
static const char *script_text(const char *message)
{
    static const char *const leads[] = {"AH01071: Got error '",
                                        "mod_fcgid: stderr: ", "PHP message: "};
    for (size_t i = 0; i < MT_COUNT_OF(leads); i++) {
        message += strncmp(message, leads[i], strlen(leads[i])) ? 0 : strlen(leads[i]);
    }
    return message;
}

void mt_php_log_read(mt_php_log *log, const char *message, bool has_output, mt_php_error *error)
{
    for (const char *at = message; (at = strstr(at, FATAL)); at++) {
        log->has_other_fatal |= strncmp(at + strlen(FATAL), EXHAUSTED, strlen(EXHAUSTED)) != 0;
    }
    const char *found = log->has_error ? NULL : find_message(message, FATAL EXHAUSTED);
    if (found && parse(found, error)) {
        log->has_error = true;
        log->is_first = !log->has_messages && found == script_text(message);
        log->is_after_output = has_output;
    }
    log->has_messages = true;
}

/* An uncaught exception also ends in status 500, and its message may quote the client. */
bool mt_php_log_shows_death(const mt_php_log *log, int64_t status)
{
    bool has_failed = status >= FIRST_SERVER_ERROR;
    return log->has_error && (log->is_first ? has_failed || log->is_after_output
                                            : has_failed && !log->has_other_fatal);
}

/* In effect the application has reported a peak. */
void mt_php_error_count(const mt_php_error *error, mt_record *record)
{
    int64_t *values = record->values, held_bytes = mt_max(mt_min(error->held_bytes, MOST_BYTES), 0);
    values[MT_APP_PEAK_BYTES] = mt_max(values[MT_APP_PEAK_BYTES], held_bytes);
    values[MT_PEAK_BYTES] = mt_max(values[MT_PEAK_BYTES], held_bytes);
    record->exhausted = record->spike = record->greedy = true;
}

void mt_php_error_sample(const mt_php_error *error, uint64_t route, uint64_t batch,
                         mt_sample *sample)
{
    int64_t bytes = mt_max(mt_min(mt_max(error->held_bytes, error->tried_bytes), MOST_BYTES), 1);
    *sample = (mt_sample){route, MT_AT_PEAK, bytes,
                          .batch = {batch, .total_bytes = bytes, .blocks = 1, .is_fatal = true}};
    mt_stack *stack = &sample->stack;
    mt_stack_empty(stack);
    int file = mt_stack_add_text(stack, error->file, strnlen(error->file, sizeof error->file));
    mt_stack_add_frame(stack, true, file, 0, (uint32_t)error->line);
}
