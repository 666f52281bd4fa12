#include "probe/heap.h"

#include <stdlib.h>
#include <unistd.h>

#include "account/account.h"
#include "probe/rebind.h"
#include "probe/stale.h"

#define INLINE static inline __attribute__((always_inline))
#define APART static MT_APART
#define SLOW static __attribute__((noinline, cold))

/* glibc keeps a block's size, with these flags, in the word before it. */
enum { CHUNK_IS_MAPPED = 2, CHUNK_IN_THREAD_ARENA = 4, CHUNK_FLAGS = 7 };

MT_HOT_DATA static struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*realloc)(void *, size_t);
    void *(*calloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    size_t (*usable_size)(void *);
    bool is_glibc;
} real;

static _Atomic(void *) last_break;
static void (*sample_watcher)(const void *block, int64_t weight);

INLINE size_t chunk_header(const void *block)
{
    return real.is_glibc ? ((const size_t *)block)[-1] : 0;
}

INLINE int64_t chunk_size(size_t header)
{
    return (int64_t)((header & ~(size_t)CHUNK_FLAGS) - sizeof header);
}

/* Reading glibc's header here saves a call for every malloc and free. */
INLINE int64_t size_of(void *block, size_t header)
{
    return header ? chunk_size(header) : (int64_t)real.usable_size(block);
}

/* Counts moves of the program break. libc's own call to brk cannot be rebound, but the break moves
 * by several sampling intervals at a time. So checking it at each sample in the main arena finds
 * nearly all moves. */
MT_WARM static void count_break(size_t header)
{
    if (header && !(header & (CHUNK_IS_MAPPED | CHUNK_IN_THREAD_ARENA))) {
        char *now = sbrk(0), *before = MT_LOAD(last_break);
        if (now != before && (before = atomic_exchange(&last_break, now)) != now) {
            now > before ? mt_count_grow() : mt_count_release();
        }
    }
}

void mt_heap_watch_samples(void (*watcher)(const void *block, int64_t weight))
{
    sample_watcher = watcher;
}

bool mt_heap_is_moving(const void *address)
{
    const mt_account *account = mt_thread.account;
    return account && (uintptr_t)address - account->moving_start < account->moving_bytes;
}

SLOW void sample(void *block, int64_t size)
{
    int64_t weight = mt_heap_sample(block, size);
    if (sample_watcher && weight) {
        sample_watcher(block, weight);
    }
    count_break(chunk_header(block));
}

SLOW void check(mt_account *account, const void *block, int64_t size)
{
    bool is_sampled = size > mt_thread.countdown;
    mt_stale_check_block(block, size, is_sampled);
    if (account && is_sampled) {
        mt_stale_check_meter(account);
    }
}

MT_WARM APART void forget(void *block)
{
    if (mt_heap_forget(block)) {
        count_break(chunk_header(block));
    }
}

/* Unless the block is sampled, these touch only this thread's state and its account. */
MT_WARM APART void *allocated(void *block)
{
    if (MT_UNLIKELY(!block)) {
        return block;
    }
    size_t header = chunk_header(block);
    int64_t size = size_of(block, header);
    mt_account *account = mt_thread.account;
    if (MT_UNLIKELY(size > mt_thread.countdown || MT_LOAD(mt_stale_checks_left) > 0)) {
        check(account, block, size);
    }
    if (account) {
        account->meter.heap_bytes += size;
        account->meter.heap_calls++;
        account->meter.heap_held += size;
        if (MT_UNLIKELY(header & CHUNK_IS_MAPPED)) {
            account->meter.grows++;
        }
        mt_account_reach(account, mt_meter_held(&account->meter));
    }
    if (MT_UNLIKELY((mt_thread.countdown -= size) < 0)) {
        sample(block, size);
    }
    return block;
}

/* Comes before the real call, after which another thread may be given the same address. */
INLINE void releasing(void *block, bool counts_release)
{
    mt_account *account = mt_thread.account;
    if (account) {
        size_t header = chunk_header(block);
        account->meter.heap_held = mt_max(account->meter.heap_held - size_of(block, header), 0);
        if (MT_UNLIKELY(counts_release && header & CHUNK_IS_MAPPED)) {
            account->meter.releases++;
        }
    }
    if (MT_UNLIKELY(mt_ledger_may_hold(&mt_the_ledger, (uintptr_t)block))) {
        forget(block);
    }
}

static void *wrap_malloc(size_t size)
{
    return allocated(real.malloc(size));
}

MT_WARM APART void wrap_free(void *block)
{
    if (block) {
        releasing(block, true);
        real.free(block);
    }
}

MT_WARM APART void *wrap_realloc(void *block, size_t size)
{
    if (!block) {
        return allocated(real.malloc(size));
    }
    /* A jump out of here after the real call would leave the caller with a block that has moved. */
    mt_probe_stack_deeply();
    mt_account *account = mt_thread.account;
    if (!account) {
        releasing(block, false);
        return allocated(real.realloc(block, size));
    }
    account->moving_start = (uintptr_t)block;
    account->moving_bytes = (size_t)size_of(block, chunk_header(block));
    /* Of a block that is older than the request, only the growth adds to its peak. */
    int64_t older = (int64_t)account->moving_bytes - account->meter.heap_held;
    releasing(block, false);
    block = real.realloc(block, size);
    if (MT_UNLIKELY(older > 0 && block)) {
        older = mt_min(older, size_of(block, chunk_header(block)));
        account->meter.heap_held = -older;
        account->meter.resized_bytes += older;
    }
    allocated(block);
    account->moving_bytes = 0;
    return block;
}

static void *wrap_calloc(size_t count, size_t size)
{
    return allocated(real.calloc(count, size));
}

static void *wrap_memalign(size_t alignment, size_t size)
{
    return allocated(real.memalign(alignment, size));
}

static void *wrap_aligned_alloc(size_t alignment, size_t size)
{
    return allocated(real.aligned_alloc(alignment, size));
}

static int wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    int error = real.posix_memalign(block, alignment, size);
    if (!error) {
        allocated(*block);
    }
    return error;
}

void *mt_heap_allocated(void *block)
{
    return allocated(block);
}

void mt_heap_releasing(void *block)
{
    if (block) {
        releasing(block, true);
    }
}

/* Fast paths for glibc's small blocks, which are nearly all. Each leaves rare cases to the general
 * wrapper by a tail call, so that it has no registers to save. */

INLINE void *allocate_quickly(size_t wanted)
{
    void *block = real.malloc(wanted);
    if (MT_UNLIKELY(!block)) {
        return block;
    }
    size_t header = ((const size_t *)block)[-1];
    int64_t size = chunk_size(header), countdown = mt_thread.countdown - size;
    if (MT_UNLIKELY(countdown < 0 || header & CHUNK_IS_MAPPED ||
                    MT_LOAD(mt_stale_checks_left) > 0)) {
        return allocated(block);
    }
    if (MT_LIKELY(mt_thread.account)) {
        mt_meter *meter = &mt_thread.account->meter;
        int64_t held = mt_meter_held(meter) + size;
        if (held > meter->peak_bytes) {
            if (MT_UNLIKELY(held > meter->alarm_bytes)) {
                return allocated(block);
            }
            meter->peak_bytes = held;
        }
        meter->heap_held += size;
        meter->heap_bytes += size;
        meter->heap_calls++;
    }
    mt_thread.countdown = countdown;
    return block;
}

MT_HOT static void *quick_malloc(size_t size)
{
    return allocate_quickly(size);
}

/* Lua makes every allocation through realloc. */
MT_HOT static void *quick_realloc(void *block, size_t size)
{
    return MT_UNLIKELY(block) ? wrap_realloc(block, size) : allocate_quickly(size);
}

MT_HOT static void quick_free(void *block)
{
    if (!block) {
        return;
    }
    mt_account *account = mt_thread.account;
    size_t header = ((const size_t *)block)[-1];
    if (MT_UNLIKELY(header & CHUNK_IS_MAPPED ||
                    mt_ledger_may_hold(&mt_the_ledger, (uintptr_t)block))) {
        wrap_free(block);
        return;
    }
    if (MT_LIKELY(account)) {
        int64_t held = account->meter.heap_held, size = chunk_size(header);
        account->meter.heap_held = held > size ? held - size : 0;
    }
    real.free(block);
}

const char *mt_heap_bind(void)
{
    /* APR's own calls make the blocks of pools and buckets, which are counted there. */
    enum { CALLERS = MT_FROM_ORDINARY | MT_FROM_SCRIPTS };
    static mt_binding functions[] = {
        {"malloc", wrap_malloc, &real.malloc, CALLERS},
        {"free", wrap_free, &real.free, CALLERS},
        {"realloc", wrap_realloc, &real.realloc, CALLERS},
        {"calloc", wrap_calloc, &real.calloc, CALLERS},
        {"memalign", wrap_memalign, &real.memalign, CALLERS},
        {"aligned_alloc", wrap_aligned_alloc, &real.aligned_alloc, CALLERS},
        {"posix_memalign", wrap_posix_memalign, &real.posix_memalign, CALLERS}};
    void *allocate = mt_real_function("malloc");
    *(void **)&real.usable_size = mt_real_function("malloc_usable_size");
    if (!mt_same_object(allocate, real.usable_size)) {
        return "malloc_usable_size";
    }
    real.is_glibc = mt_same_object(allocate, mt_real_function("gnu_get_libc_version"));
    if (real.is_glibc) {
        functions[0].wrapper = quick_malloc;
        functions[1].wrapper = quick_free;
        functions[2].wrapper = quick_realloc;
    }
    last_break = sbrk(0);
    return mt_rebind_add(functions, MT_COUNT_OF(functions));
}
