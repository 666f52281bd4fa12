#include "runtime/python_heap.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/process.h"
#include "inspect/observation.h"
#include "inspect/schedule.h"
#include "probe/heap.h"
#include "runtime/python_profile.h"
#include "runtime/runtime.h"

/* Python passes larger blocks on to malloc, where the heap probe sees them. */
enum { LARGEST_OBJECT_BYTES = 512, OBJECT_ALIGNMENT = 16, DEQUE_BLOCK_BYTES = 528 };
enum { DOMAIN_RAW, DOMAIN_MEM, DOMAIN_OBJECT };

/* PyMemAllocatorEx and PyObjectArenaAllocator, as documented since Python 3.5. */
typedef struct {
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
} object_allocator;

typedef struct {
    void *context;
    void *(*take)(void *, size_t);
    void (*give_back)(void *, void *, size_t);
} arena_allocator;

static struct {
    void (*PyMem_GetAllocator)(int, object_allocator *);
    void (*PyMem_SetAllocator)(int, object_allocator *);
    void (*PyObject_GetArenaAllocator)(arena_allocator *);
    void (*PyObject_SetArenaAllocator)(arena_allocator *);
} python;

static object_allocator objects;
static arena_allocator arenas;

/* Objects. Nearly every call is passed on with a jump. A sampled object stays where Python would
 * have put it: elsewhere it would live longer, in caches that are keyed by address. */

#define SLOW static __attribute__((noinline, cold))

static inline bool is_picked(size_t size)
{
    return size - 1 < LARGEST_OBJECT_BYTES &&
           MT_UNLIKELY((mt_thread.countdown -= (int64_t)MT_ALIGN(size, OBJECT_ALIGNMENT)) < 0);
}

static inline bool may_be_sampled(const void *block)
{
    return MT_UNLIKELY(mt_ledger_may_hold(&mt_the_ledger, (uintptr_t)block));
}

/* Python reuses dead dicts, lists, tuples and floats through free lists. A route that leaks those
 * takes them from there, and other routes allocate the replacements. Only an inspection can tell
 * who keeps such a block, so without one it counts for no route. */
static bool is_unattributable(size_t size)
{
    enum { LARGEST_REUSED_BYTES = 208 }; /* a tuple of 20; all of them are whole words */
    return mt_thread.account && mt_thread.account->orders.lacks_inspections &&
           size <= LARGEST_REUSED_BYTES && size % sizeof(void *) == 0;
}

/* A profile's entry for the block stays. */
static void remove_own_entry(const void *block)
{
    if (mt_enter_ledger()) {
        mt_ledger_entry *entry =
            mt_ledger_find(&mt_the_ledger, (uintptr_t)block, mt_current_owner());
        if (entry) {
            mt_ledger_remove_entry(&mt_the_ledger, (int)(entry - mt_the_ledger.entries));
        }
        mt_leave_ledger();
    }
}

SLOW void *sample(void *block, size_t size)
{
    if (block) {
        mt_heap_sample(block, (int64_t)MT_ALIGN(size, OBJECT_ALIGNMENT));
        mt_observation_note_role((uintptr_t)block, MT_SMALL_BLOCK_SAMPLE);
        if (is_unattributable(size)) {
            remove_own_entry(block);
        }
    }
    return block;
}

SLOW void *malloc_sample(void *context, size_t size)
{
    return sample(objects.malloc(context, size), size);
}

SLOW void *malloc_deque_block(void *context, size_t size)
{
    void *block = objects.malloc(context, size);
    if (block) {
        mt_observe_storage(block);
    }
    return block;
}

SLOW void free_sample(void *context, void *block)
{
    mt_python_profile_release(block);
    mt_heap_forget(block);
    objects.free(context, block);
}

static inline void count_object(size_t size)
{
    if (mt_thread.account) {
        mt_thread.account->meter.hooked_objects++;
        mt_thread.account->meter.hooked_bytes += size <= LARGEST_OBJECT_BYTES ? (int64_t)size : 0;
    }
}

MT_HOT static void *wrap_malloc(void *context, size_t size)
{
    count_object(size);
    /* A deque never replaces its storage, so only its new blocks can show who stores into it. */
    if (MT_UNLIKELY(size == DEQUE_BLOCK_BYTES) && mt_wants_storage()) {
        return malloc_deque_block(context, size);
    }
    return is_picked(size) ? malloc_sample(context, size) : objects.malloc(context, size);
}

MT_HOT static void wrap_free(void *context, void *block)
{
    may_be_sampled(block) ? free_sample(context, block) : objects.free(context, block);
}

static void *wrap_calloc(void *context, size_t count, size_t size)
{
    count_object(count * size);
    void *block = objects.calloc(context, count, size);
    return block && is_picked(count * size) ? sample(block, count * size) : block;
}

/* A large block that shrinks stays with malloc, whose probe has then counted it already. */
static void *wrap_realloc(void *context, void *block, size_t size)
{
    if (may_be_sampled(block)) {
        mt_python_profile_release(block);
        mt_heap_forget(block);
    }
    int64_t countdown = mt_thread.countdown;
    block = objects.realloc(context, block, size);
    return countdown == mt_thread.countdown && is_picked(size) ? sample(block, size) : block;
}

/* Arenas. They come from the allocator that Python had, out of the other probes' sight. */

static void *take_arena(void *context, size_t size)
{
    mt_account *account = mt_thread.account;
    mt_thread.account = NULL;
    bool has_entered = mt_enter();
    void *arena = arenas.take(context, size);
    if (has_entered) {
        mt_leave();
    }
    mt_thread.account = account;
    if (account && arena) {
        mt_count_grow();
        mt_account_take(account, (int64_t)size);
    }
    return arena;
}

static void give_back_arena(void *context, void *arena, size_t size)
{
    mt_account *account = mt_thread.account;
    if (account) {
        mt_count_release();
        mt_account_give_back(account, (int64_t)size);
    }
    mt_thread.account = NULL;
    arenas.give_back(context, arena, size);
    mt_thread.account = account;
}

/* The wrappers of objects cost Python 6 % even when they pick nothing. So they come off once the
 * worker has stayed flat and unsuspected for a while, and on again at the first sign of need. */

enum {
    GROWTH_BYTES = 64 << 10, /* over the worker's high-water mark */
    REQUESTS_PER_CHECK = 32,
    /* The quiet requests that it takes. They double each time, so a slow leak keeps them on. */
    FIRST_QUIET_REQUESTS = 256,
    MOST_QUIET_REQUESTS = 4096,
    PROFILE_SECONDS = 600 /* for which a profile goes on to see what is freed */
};

static const object_allocator WRAPPED = {NULL, wrap_malloc, wrap_calloc, wrap_realloc, wrap_free};

static struct {
    _Atomic bool is_usable, is_on, is_switching;
    _Atomic bool is_wanted; /* since the last check */
    /* Under the GIL. */
    int64_t requests, quiet_since, quiet_requests, high_bytes, profiled_until;
} hook = {.quiet_requests = FIRST_QUIET_REQUESTS};

/* It needs no GIL, since a block of either allocator can be given to the other. One that somebody
 * else has put on top, as tracemalloc does, is left alone. Returns whether it has switched. */
static bool switch_hook(bool is_on)
{
    if (!MT_LOAD(hook.is_usable) || MT_LOAD(hook.is_on) == is_on ||
        atomic_exchange(&hook.is_switching, true)) {
        return false;
    }
    object_allocator present, next = is_on ? WRAPPED : objects;
    python.PyMem_GetAllocator(DOMAIN_OBJECT, &present);
    bool is_ours = present.malloc == (is_on ? objects : WRAPPED).malloc;
    if (is_ours) {
        python.PyMem_SetAllocator(DOMAIN_MEM, &next);
        python.PyMem_SetAllocator(DOMAIN_OBJECT, &next);
        MT_STORE(hook.is_on, is_on);
    }
    atomic_store(&hook.is_switching, false);
    return is_ours;
}

void mt_python_heap_follow(void)
{
    MT_STORE(hook.is_wanted, true);
    switch_hook(true);
}

MT_WARM void mt_python_heap_review(const mt_account *request)
{
    if (request->orders.profile.interval) {
        hook.profiled_until = mt_now() + PROFILE_SECONDS * (int64_t)MT_MICROS_PER_SECOND;
    }
    bool is_wanted = request->orders.is_suspected || !request->meter.is_inspectable ||
                     mt_inspections_need_samples();
    if (++hook.requests % REQUESTS_PER_CHECK && !is_wanted) {
        return;
    }
    int64_t bytes = is_wanted ? 0 : mt_process_own_size().anon_bytes;
    if (bytes == MT_ABSENT || bytes > hook.high_bytes + GROWTH_BYTES) {
        hook.high_bytes = mt_max(hook.high_bytes, bytes);
        is_wanted = true;
    }
    if (atomic_exchange(&hook.is_wanted, false) || is_wanted || mt_now() < hook.profiled_until) {
        hook.quiet_since = hook.requests;
        switch_hook(true);
    }
    else if (hook.requests - hook.quiet_since >= hook.quiet_requests && switch_hook(false)) {
        hook.quiet_requests = mt_min(2 * hook.quiet_requests, MOST_QUIET_REQUESTS);
        mt_observation_forget(MT_SMALL_BLOCK_SAMPLE); /* whose end would go unseen */
    }
}

void mt_python_heap_start(void)
{
    /* Either variable makes Python replace its allocator as it starts. */
    if (!MT_FIND(python, PyMem_GetAllocator) || !MT_FIND(python, PyMem_SetAllocator) ||
        !MT_FIND(python, PyObject_GetArenaAllocator) ||
        !MT_FIND(python, PyObject_SetArenaAllocator) || getenv("PYTHONMALLOC") ||
        getenv("PYTHONDEVMODE")) {
        return;
    }
    object_allocator raw, buffers;
    python.PyMem_GetAllocator(DOMAIN_RAW, &raw);
    python.PyMem_GetAllocator(DOMAIN_MEM, &buffers);
    python.PyMem_GetAllocator(DOMAIN_OBJECT, &objects);
    python.PyObject_GetArenaAllocator(&arenas);
    if (objects.context || objects.malloc == raw.malloc || objects.malloc != buffers.malloc) {
        return;
    }
    MT_STORE(hook.is_usable, true);
    switch_hook(true);
    python.PyObject_SetArenaAllocator(
        &(arena_allocator){arenas.context, take_arena, give_back_arena});
}
