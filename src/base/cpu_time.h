/* What the CPU profile is made of. It is plain data, since it passes between processes. */
#ifndef MEMTRACK_BASE_CPU_TIME_H
#define MEMTRACK_BASE_CPU_TIME_H

#include "base/stack.h"

enum { MT_CPU_INTERVAL_MICROS = 10000 };

/* Why a request is sampled. */
typedef enum {
    MT_CPU_UNWANTED,
    MT_CPU_ALWAYS,  /* MemTrackProfileCpu is on for it */
    MT_CPU_DEMANDED /* it began during a profile on demand, which may be of another route */
} mt_cpu_reason;

/* What one request spent at one stack. Only its first mt_cpu_time_size bytes are sent. */
typedef struct {
    uint64_t route; /* as the worker was told it */
    int64_t micros;
    uint32_t reason; /* an mt_cpu_reason */
    uint32_t is_gc;  /* it was collecting garbage */
    mt_stack stack;
} mt_cpu_time;

static inline size_t mt_cpu_time_size(const mt_cpu_time *time)
{
    return offsetof(mt_cpu_time, stack) + mt_stack_size(&time->stack);
}

/* Whether `size` bytes from another process can be used as one. */
static inline bool mt_cpu_time_is_sound(const mt_cpu_time *time, size_t size)
{
    const int64_t most_micros = (int64_t)86400 * 1000000;
    return size > offsetof(mt_cpu_time, stack) && size <= sizeof *time &&
           mt_stack_is_sound(&time->stack, size - offsetof(mt_cpu_time, stack)) &&
           time->micros > 0 && time->micros <= most_micros &&
           (time->reason == MT_CPU_ALWAYS || time->reason == MT_CPU_DEMANDED);
}

#endif
