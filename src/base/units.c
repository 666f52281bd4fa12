#include "base/units.h"

#include <ctype.h>
#include <string.h>

/* Far above any real size or duration, and far enough below INT64_MAX to add and scale. */
static const double LARGEST = 1e15;

typedef struct {
    const char *suffix;
    int64_t factor;
} scale;

/* Not strtod: an interpreter in the same process may have changed the decimal point. */
static bool parse_scaled(const char *text, const scale *scales, size_t count, int64_t *result)
{
    if (!isdigit((unsigned char)*text)) {
        return false;
    }
    double value = 0, divisor = 1;
    for (; isdigit((unsigned char)*text); text++) {
        value = value * 10 + (*text - '0');
    }
    if (*text == '.' && isdigit((unsigned char)text[1])) {
        for (text++; isdigit((unsigned char)*text); text++) {
            value = value * 10 + (*text - '0');
            divisor *= 10;
        }
    }
    text += strspn(text, " ");
    for (size_t i = 0; i < count; i++) {
        double scaled = value * (double)scales[i].factor / divisor;
        bool whole = divisor == 1 || scales[i].factor > 1;
        if (!strcasecmp(text, scales[i].suffix) && whole && scaled <= LARGEST) {
            *result = (int64_t)scaled;
            return true;
        }
    }
    return false;
}

bool mt_parse_count(const char *text, int64_t *count)
{
    static const scale none = {"", 1};
    return parse_scaled(text, &none, 1, count);
}

bool mt_parse_size(const char *text, int64_t *bytes)
{
    static const scale scales[] = {{"", 1},         {"B", 1},         {"K", 1 << 10},
                                   {"KB", 1 << 10}, {"KiB", 1 << 10}, {"M", 1 << 20},
                                   {"MB", 1 << 20}, {"MiB", 1 << 20}, {"G", 1 << 30},
                                   {"GB", 1 << 30}, {"GiB", 1 << 30}};
    return parse_scaled(text, scales, MT_COUNT_OF(scales), bytes);
}

bool mt_parse_duration(const char *text, int64_t *seconds)
{
    static const scale scales[] = {{"", 1}, {"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}};
    return parse_scaled(text, scales, MT_COUNT_OF(scales), seconds);
}
