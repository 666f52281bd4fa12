#include "harness.h"

#include "model/human.h"

void fuzz(apr_pool_t *pool, char *text, size_t length)
{
    int64_t count = -1, bytes = -1, seconds = -1;
    assert(mt_parse_size(text, &bytes) == (bytes >= 0));
    assert(mt_parse_duration(text, &seconds) == (seconds >= 0));
    if (mt_parse_count(text, &count)) {
        assert(count == apr_atoi64(text) && bytes == count && seconds == count);
    }
    int64_t any = 0;
    memcpy(&any, text, length < sizeof any ? length : sizeof any);
    for (mt_unit unit = MT_COUNT; unit <= MT_MICROS; unit++) {
        assert(*mt_human(pool, unit, any));
    }
    assert(*mt_human_seconds(pool, any));
}
