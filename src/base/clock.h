/* The time of day. */
#ifndef MEMTRACK_BASE_CLOCK_H
#define MEMTRACK_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

enum { MT_MICROS_PER_SECOND = 1000000 };

static inline int64_t mt_clock_micros(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * MT_MICROS_PER_SECOND + now.tv_nsec / 1000;
}

/* In microseconds since 1970, as APR's. */
static inline int64_t mt_now(void)
{
    return mt_clock_micros(CLOCK_REALTIME);
}

#endif
