#include "probe/rebind.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/atomics.h"
#include "base/hints.h"
#include "probe/exports.h"

enum { MOST_BINDINGS = 160, MOST_CALLERS = 8 }; /* about twice what the probes have */

typedef struct {
    const mt_binding *binding;
    void *real;
    void *found; /* what dlsym gave: the real function, or the program's stub for it */
} entry;

MT_LARGE entry mt_bound_functions[MOST_BINDINGS];
static entry *entries_end = mt_bound_functions;
static bool is_undoing;

/* A Bloom filter on a name's first six letters. It rejects nearly all of a child's tens of
 * thousands of slots without a strcmp. */
enum { NAME_MARKS = 1 << 12 };
static uint64_t name_marks[NAME_MARKS / 64];

#define EACH_ENTRY(at) for (const entry *(at) = mt_bound_functions; (at) < entries_end; (at)++)

static struct {
    const void *function;
    mt_callers kind;
} callers[MOST_CALLERS];
static size_t caller_count;

static unsigned mark_of(const char *name)
{
    unsigned mark = 0;
    for (int i = 0; i < 6 && name[i]; i++) {
        mark = mark * 31 + (unsigned char)name[i];
    }
    return mark % NAME_MARKS;
}

static bool may_be_bound(const char *name)
{
    unsigned mark = mark_of(name);
    return name_marks[mark / 64] >> mark % 64 & 1;
}

static bool is_named(const entry *at, const char *name)
{
    return *at->binding->name == *name && !strcmp(at->binding->name, name);
}

bool mt_same_object(const void *one, const void *other)
{
    Dl_info a, b;
    return dladdr(one, &a) && dladdr(other, &b) && a.dli_fbase == b.dli_fbase;
}

static void clear_name_if_found(const mt_slot *slot, void *context)
{
    const char **name = context;
    *name = *name && !strcmp(slot->name, *name) ? NULL : *name;
}

bool mt_has_own_slot(const void *function, const char *name)
{
    mt_objects objects = mt_objects_list();
    for (size_t i = 0; i < objects.count; i++) {
        if (mt_extent_has(objects.items[i].whole, function)) {
            mt_object_each_slot(&objects.items[i], clear_name_if_found, (void *)&name);
        }
    }
    mt_objects_free(objects);
    return !name;
}

/* A program that is not position-independent, as Debian's Python, exports its own stub for a
 * function whose address it takes. A wrapper that called on through the stub would call itself. */
static bool is_stub(const void *function)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    bool may_be_in_program = (uintptr_t)function < UINT32_MAX; /* spares most a slow dladdr */
    return may_be_in_program && dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) &&
           symbol && symbol->st_shndx == SHN_UNDEF;
}

/* The loader searches the libraries that came with the program in the order of their loading. */
static void *first_in_a_library(const char *name)
{
    mt_objects objects = mt_objects_list();
    void *function = NULL;
    for (size_t i = 1; i < objects.count && !function; i++) {
        void *handle = mt_object_pin(&objects.items[i]);
        if (handle) {
            function = dlsym(handle, name);
            function = mt_extent_has(objects.items[i].whole, function) ? function : NULL;
            dlclose(handle);
        }
    }
    mt_objects_free(objects);
    return function;
}

void *mt_real_function(const char *name)
{
    EACH_ENTRY(at)
    {
        if (is_named(at, name)) {
            return at->real;
        }
    }
    void *found = dlsym(RTLD_DEFAULT, name);
    return is_stub(found) ? first_in_a_library(name) : found;
}

const char *mt_rebind_add(const mt_binding *added, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *real = mt_real_function(added[i].name);
        if (!real || entries_end + i >= mt_bound_functions + MOST_BINDINGS) {
            return added[i].name;
        }
        *(void **)added[i].real = real;
        name_marks[mark_of(added[i].name) / 64] |= (uint64_t)1 << mark_of(added[i].name) % 64;
        entries_end[i] = (entry){&added[i], real, dlsym(RTLD_DEFAULT, added[i].name)};
    }
    entries_end += count;
    return NULL;
}

void mt_rebind_set_caller(const void *function, mt_callers kind)
{
    if (caller_count < MOST_CALLERS) {
        callers[caller_count].function = function;
        callers[caller_count++].kind = kind;
    }
}

/* Where a caller of that kind should end up, if `function` is the real one of that name. */
static void *target_for(unsigned kind, const char *name, void *function)
{
    EACH_ENTRY(at)
    {
        if (at->real == function && at->binding->callers & kind && is_named(at, name)) {
            return is_undoing ? function : at->binding->wrapper;
        }
    }
    return function;
}

static void *target_for_later_libraries(const char *name, void *function)
{
    return may_be_bound(name) ? target_for(MT_FROM_ORDINARY, name, function) : function;
}

static bool defines_a_wrapped_function(const mt_object *object)
{
    EACH_ENTRY(at)
    {
        if (at->binding->callers & MT_FROM_ORDINARY && mt_extent_has(object->whole, at->real)) {
            return true;
        }
    }
    return false;
}

static bool replace_exports(void)
{
    mt_objects objects = mt_objects_list();
    bool is_done = objects.count > 0;
    for (size_t i = 0; i < objects.count; i++) {
        if (defines_a_wrapped_function(&objects.items[i])) {
            is_done &= mt_exports_replace(&objects.items[i], target_for_later_libraries);
        }
    }
    mt_objects_free(objects);
    return is_done;
}

/* One object's slots, as they are rewritten. */
typedef struct {
    const mt_object *object;
    unsigned kind; /* 0 for our own, whose calls are never wrapped */
    int error;
} patching;

/* A slot that is bound elsewhere stays so: over a preloaded allocator, an object loaded with
 * RTLD_DEEPBIND still uses libc's. A lazy slot, or one that leads to the program's stub, ends at
 * the ordinary wrapper by itself, so it is rewritten only for a caller of another kind. */
static bool leads_to(const patching *work, const mt_slot *slot, const entry *at)
{
    void *value = *slot->place;
    bool is_lazy = slot->may_be_lazy && mt_extent_has(work->object->whole, value);
    return (value == at->real || value == at->binding->wrapper ||
            (work->kind != MT_FROM_ORDINARY && (is_lazy || value == at->found))) &&
           is_named(at, slot->name);
}

static void rebind_slot(const mt_slot *slot, void *context)
{
    patching *work = context;
    if (!may_be_bound(slot->name)) {
        return;
    }
    EACH_ENTRY(at)
    {
        if (leads_to(work, slot, at)) {
            void *target = target_for(work->kind, slot->name, at->real);
            if (target != *slot->place && !work->error) {
                work->error = mt_slot_write(work->object, slot->place, target);
            }
            return;
        }
    }
}

static unsigned kind_of(const mt_object *object)
{
    unsigned kind = mt_extent_has(object->whole, callers) ? 0 : MT_FROM_ORDINARY;
    for (size_t i = 0; i < caller_count; i++) {
        kind = mt_extent_has(object->whole, callers[i].function) ? callers[i].kind : kind;
    }
    return kind;
}

/* Pinning writes to the loader's records, which a child otherwise shares with its parent. */
static int rebind_object(const mt_object *object)
{
    patching work = {object, kind_of(object), 0};
    void *handle = MT_IS_ONLY_THREAD ? NULL : mt_object_pin(object);
    if (handle || MT_IS_ONLY_THREAD) {
        mt_object_each_slot(object, rebind_slot, &work);
    }
    if (handle) {
        dlclose(handle);
    }
    return work.error;
}

static int rebind_slots(void)
{
    mt_objects objects = mt_objects_list();
    int error = 0;
    for (size_t i = 0; i < objects.count; i++) {
        const mt_object *object = &objects.items[i];
        bool is_loader = object->base == getauxval(AT_BASE) && object->base;
        int result = object->dynamic && !is_loader ? rebind_object(object) : 0;
        error = error ? error : result;
    }
    mt_objects_free(objects);
    return error;
}

/* The exports come first, so that no library slips in between the two. */
const char *mt_rebind_apply(void)
{
    static char reason[96];
    bool has_exports = replace_exports();
    int error = has_exports ? rebind_slots() : 0;
    (void)dlerror(); /* ours are not for the next caller to find */
    if (error) {
        (void)snprintf(reason, sizeof reason, "mprotect was refused (%s)", strerror(error));
        return reason;
    }
    return has_exports ? NULL : "this libc's loader has an unknown layout";
}

void mt_rebind_undo(void)
{
    is_undoing = true;
    replace_exports();
    rebind_slots();
    (void)dlerror();
    is_undoing = false;
    entries_end = mt_bound_functions;
    caller_count = 0;
}
