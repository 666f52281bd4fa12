#include "runtime/python_heap.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "account/account.h"
#include "probe/heap.h"

/* Python passes larger blocks on to malloc, where the heap probe sees them. */
enum { LARGEST_OBJECT_BYTES = 512, OBJECT_ALIGNMENT = 16 };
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

static object_allocator objects;
static arena_allocator arenas;

static inline void *allocated(void *block, size_t size)
{
    if (block && size - 1 < LARGEST_OBJECT_BYTES) {
        int64_t bytes = MT_ALIGN(size, OBJECT_ALIGNMENT);
        if (MT_UNLIKELY((mt_thread.countdown -= bytes) < 0)) {
            mt_heap_sample(block, bytes);
        }
    }
    return block;
}

static inline void releasing(void *block)
{
    if (MT_UNLIKELY(mt_ledger_may_hold(&mt_the_ledger, (uintptr_t)block))) {
        mt_heap_forget(block);
    }
}

static void *wrap_malloc(void *context, size_t size)
{
    return allocated(objects.malloc(context, size), size);
}

static void *wrap_calloc(void *context, size_t count, size_t size)
{
    return allocated(objects.calloc(context, count, size), count * size);
}

/* A large block that shrinks stays with malloc, whose probe has then counted it already. */
static void *wrap_realloc(void *context, void *block, size_t size)
{
    releasing(block);
    int64_t countdown = mt_thread.countdown;
    block = objects.realloc(context, block, size);
    return countdown == mt_thread.countdown ? allocated(block, size) : block;
}

static void wrap_free(void *context, void *block)
{
    releasing(block);
    objects.free(context, block);
}

/* The mapping probe does not see this module's own calls. */
static void *take_arena(void *context, size_t size)
{
    void *arena = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (arena == MAP_FAILED) {
        return NULL;
    }
    if (mt_thread.account) {
        mt_count_grow();
        mt_account_take(mt_thread.account, (int64_t)size);
    }
    return arena;
}

static void give_back_arena(void *context, void *arena, size_t size)
{
    if (mt_thread.account) {
        mt_count_release();
        mt_account_give_back(mt_thread.account, (int64_t)size);
    }
    arenas.give_back(context, arena, size);
}

void mt_python_heap_start(void)
{
    void (*get)(int, object_allocator *) = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator");
    void (*set)(int, object_allocator *) = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator");
    void (*get_arenas)(arena_allocator *) = dlsym(RTLD_DEFAULT, "PyObject_GetArenaAllocator");
    void (*set_arenas)(arena_allocator *) = dlsym(RTLD_DEFAULT, "PyObject_SetArenaAllocator");
    /* Either variable makes Python replace its allocator as it starts. */
    if (!get || !set || !get_arenas || !set_arenas || getenv("PYTHONMALLOC") ||
        getenv("PYTHONDEVMODE")) {
        return;
    }
    object_allocator raw, buffers;
    get(DOMAIN_RAW, &raw);
    get(DOMAIN_MEM, &buffers);
    get(DOMAIN_OBJECT, &objects);
    get_arenas(&arenas);
    if (objects.context || objects.malloc == raw.malloc || objects.malloc != buffers.malloc) {
        return;
    }
    object_allocator wrapped = {NULL, wrap_malloc, wrap_calloc, wrap_realloc, wrap_free};
    set(DOMAIN_MEM, &wrapped);
    set(DOMAIN_OBJECT, &wrapped);
    set_arenas(&(arena_allocator){arenas.context, take_arena, give_back_arena});
}
