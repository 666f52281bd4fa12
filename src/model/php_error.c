#include "model/php_error.h"

#include <stdlib.h>
#include <string.h>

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

bool mt_php_error_parse(const char *message, mt_php_error *error)
{
    static const char start[] = "PHP Fatal error:  Allowed memory size of ";
    static const char before_line[] = " on line ";
    const char *at = find_message(message, start);
    take_words(&at, start);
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

void mt_php_error_evidence(const mt_php_error *error, uint64_t route, uint64_t report,
                           mt_evidence *evidence)
{
    int64_t bytes = mt_max(mt_min(mt_max(error->held_bytes, error->tried_bytes), MOST_BYTES), 1);
    *evidence = (mt_evidence){.route = route,
                              .report = report,
                              .kind = MT_AT_PEAK,
                              .bytes = bytes,
                              .total_bytes = bytes,
                              .samples = 1};
    mt_stack *stack = &evidence->stack;
    mt_stack_empty(stack);
    int file = mt_stack_add_text(stack, error->file, strnlen(error->file, sizeof error->file));
    mt_stack_add_frame(stack, true, file, 0, (uint32_t)error->line);
}
