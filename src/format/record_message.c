#include "format/record_message.h"

#include <limits.h>
#include <string.h>

#include "base/hints.h"
#include "format/gcstat.h"

/* Everything from `time` on is a number or a flag. */
enum {
    FIGURES_START = offsetof(mt_record, time),
    FIGURES_SIZE = sizeof(mt_record) - FIGURES_START
};

MT_HOT size_t mt_record_pack(char message[sizeof(mt_record)], const mt_record *record, bool has_url)
{
    char *at = mempcpy(message, (const char *)record + FIGURES_START, FIGURES_SIZE);
    at = mt_copy_words(at, record->key.vhost) + 1;
    at = mt_copy_words(at, record->key.method) + 1;
    at = mt_copy_words(at, record->key.handler) + 1;
    at = mt_copy_words(at, record->key.route) + 1;
    *at = '\0';
    at = has_url ? mt_copy_words(at, record->url) : at;
    return (size_t)(at + 1 - message);
}

/* Stored text is printable ASCII, so any other byte ends it. */
static bool take_text(char *text, size_t size, const char **at, const char *end)
{
    const char *start = *at;
    size_t length = 0, most = (size_t)mt_min((int64_t)size, end - start);
    while (length < most && start[length] >= ' ' && start[length] <= '~') {
        text[length] = start[length];
        length++;
    }
    if (length == most || start[length]) {
        return false;
    }
    text[length] = '\0';
    *at += length + 1;
    return true;
}

static bool is_flag(const bool *flag)
{
    return *(const unsigned char *)flag <= 1;
}

static bool has_sound_figures(const mt_record *record)
{
#define CHECK_time(member)
#define CHECK_text(member)
#define CHECK_number(member)
#define CHECK_flag(member) is_flag(&record->member) &&
#define CHECK(name, type, member) CHECK_##type(member)
    return MT_GCSTAT_COLUMNS(CHECK) MT_GCSTAT_LAST_COLUMNS(CHECK) record->pid > 0 &&
           record->pid <= INT_MAX && record->time >= 0 && record->time <= MT_LATEST_RECORD_TIME;
}

bool mt_record_unpack(mt_record *record, const char *message, size_t size)
{
    if (size < FIGURES_SIZE) {
        return false;
    }
    memcpy((char *)record + FIGURES_START, message, FIGURES_SIZE);
    *record->backend = '\0';
    const char *at = message + FIGURES_SIZE, *end = message + size;
#define TAKE(text) take_text(text, sizeof(text), &at, end)
    return TAKE(record->key.vhost) && TAKE(record->key.method) && TAKE(record->key.handler) &&
           TAKE(record->key.route) && TAKE(record->url) && has_sound_figures(record);
}
