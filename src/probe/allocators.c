#include "probe/allocators.h"

#include "probe/heap.h"
#include "probe/rebind.h"

/* X(our name, symbol). Each is plain, or takes a size, an alignment or std::nothrow as well. */
#define ALLOCATING(X)                                          \
    X(new_one, "_Znwm")                                        \
    X(new_array, "_Znam")                                      \
    X(try_one, "_ZnwmRKSt9nothrow_t")                          \
    X(try_array, "_ZnamRKSt9nothrow_t")                        \
    X(new_aligned, "_ZnwmSt11align_val_t")                     \
    X(new_aligned_array, "_ZnamSt11align_val_t")               \
    X(try_aligned, "_ZnwmSt11align_val_tRKSt9nothrow_t")       \
    X(try_aligned_array, "_ZnamSt11align_val_tRKSt9nothrow_t") \
    X(mallocx, "mallocx")

#define RELEASING(X)                                                     \
    X(delete_one, "_ZdlPv")                                              \
    X(delete_array, "_ZdaPv")                                            \
    X(delete_sized, "_ZdlPvm")                                           \
    X(delete_sized_array, "_ZdaPvm")                                     \
    X(delete_tried, "_ZdlPvRKSt9nothrow_t")                              \
    X(delete_tried_array, "_ZdaPvRKSt9nothrow_t")                        \
    X(delete_aligned, "_ZdlPvSt11align_val_t")                           \
    X(delete_aligned_array, "_ZdaPvSt11align_val_t")                     \
    X(delete_sized_aligned, "_ZdlPvmSt11align_val_t")                    \
    X(delete_sized_aligned_array, "_ZdaPvmSt11align_val_t")              \
    X(delete_tried_aligned, "_ZdlPvSt11align_val_tRKSt9nothrow_t")       \
    X(delete_tried_aligned_array, "_ZdaPvSt11align_val_tRKSt9nothrow_t") \
    X(free_sized, "free_sized")                                          \
    X(free_aligned_sized, "free_aligned_sized")                          \
    X(dallocx, "dallocx")                                                \
    X(sdallocx, "sdallocx")

/* All arguments travel in registers, so a wrapper can pass on more than its function takes. */
#define X(name, symbol)                                                      \
    static void *(*real_##name)(size_t, uintptr_t, uintptr_t);               \
    static void *wrap_##name(size_t size, uintptr_t second, uintptr_t third) \
    {                                                                        \
        return mt_heap_allocated(real_##name(size, second, third));          \
    }
ALLOCATING(X)
#undef X

#define X(name, symbol)                                                     \
    static void (*real_##name)(void *, uintptr_t, uintptr_t);               \
    static void wrap_##name(void *block, uintptr_t second, uintptr_t third) \
    {                                                                       \
        mt_heap_releasing(block);                                           \
        real_##name(block, second, third);                                  \
    }
RELEASING(X)
#undef X

const char *mt_allocators_bind(void)
{
#define X(name, symbol) {symbol, wrap_##name, &real_##name, MT_FROM_ORDINARY | MT_FROM_SCRIPTS},
    static const mt_binding functions[] = {ALLOCATING(X) RELEASING(X)};
#undef X
    void *allocate = mt_real_function("malloc");
    if (mt_same_object(allocate, mt_real_function("gnu_get_libc_version"))) {
        return NULL;
    }
    mt_rebind_set_caller(allocate, MT_FROM_ALLOCATOR);
    const char *obstacle = NULL;
    for (size_t i = 0; i < MT_COUNT_OF(functions) && !obstacle; i++) {
        /* The operators of libstdc++ call malloc and free, and are counted there. */
        if (mt_same_object(allocate, mt_real_function(functions[i].name))) {
            obstacle = mt_rebind_add(&functions[i], 1);
        }
    }
    return obstacle;
}
