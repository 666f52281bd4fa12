#include "probe/rebind.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "probe/objects.h"

enum { MOST_BINDINGS = 64, MOST_CALLERS = 4 }; /* the probes have up to 50, and 3 */

static const mt_binding *bindings[MOST_BINDINGS];
static size_t binding_count;

static struct {
    const void *function;
    mt_callers kind;
} callers[MOST_CALLERS];
static size_t caller_count;

static mt_objects first_objects;
static unsigned long long loads_seen;

/* One object's slots, as they are looked over and then rewritten. */
typedef struct {
    const mt_object *object;
    void *handle;
    mt_callers kind;
    bool uses_global_scope;
    bool is_unlocked;
    int status;
} patching;

static void *real_of(const mt_binding *binding)
{
    return *(void **)binding->real;
}

bool mt_same_object(const void *one, const void *other)
{
    Dl_info a, b;
    return dladdr(one, &a) && dladdr(other, &b) && a.dli_fbase == b.dli_fbase;
}

static void strike_name(const mt_slot *slot, void *context)
{
    const char **name = context;
    *name = *name && !strcmp(slot->name, *name) ? NULL : *name;
}

bool mt_has_own_slot(const void *function, const char *name)
{
    mt_objects objects = mt_objects_list();
    for (size_t i = 0; i < objects.count; i++) {
        if (mt_extent_has(objects.items[i].whole, function)) {
            mt_object_each_slot(&objects.items[i], strike_name, (void *)&name);
        }
    }
    mt_objects_free(objects);
    return !name;
}

/* A program that is not position-independent exports its own stub for a function whose address
 * it takes. A wrapper that called on through the stub would call itself. */
static bool is_stub(const void *function)
{
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF;
}

const char *mt_rebind_add(const mt_binding *added, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *real = dlsym(RTLD_DEFAULT, added[i].name);
        bool is_in_program = (uintptr_t)real < UINT32_MAX; /* spares most a slow dladdr */
        if (!real || (is_in_program && is_stub(real)) || binding_count + i >= MOST_BINDINGS) {
            return added[i].name;
        }
        *(void **)added[i].real = real;
        bindings[binding_count + i] = &added[i];
    }
    binding_count += count;
    return NULL;
}

void mt_rebind_set_caller(const void *function, mt_callers kind)
{
    if (caller_count < MOST_CALLERS) {
        callers[caller_count].function = function;
        callers[caller_count++].kind = kind;
    }
}

static const mt_binding *binding_for(const patching *work, const char *name)
{
    for (size_t i = 0; i < binding_count; i++) {
        if (*bindings[i]->name == *name && bindings[i]->callers & work->kind &&
            !strcmp(bindings[i]->name, name)) {
            return bindings[i];
        }
    }
    return NULL;
}

/* Over a preloaded allocator, an object loaded with RTLD_DEEPBIND still uses libc's, and a lazy
 * slot does not say which it will take. So where the object's own scope has another function of
 * that name, a lazy slot is rebound only if a slot bound earlier chose the global one. */
static bool is_contested(const patching *work, const mt_binding *binding)
{
    void *own = dlsym(work->handle, binding->name);
    return own && own != real_of(binding);
}

static void note_scope(const mt_slot *slot, void *context)
{
    patching *work = context;
    const mt_binding *binding = binding_for(work, slot->name);
    if (binding && *slot->place == real_of(binding) && is_contested(work, binding)) {
        work->uses_global_scope = true;
    }
}

static int protect(mt_extent pages, int protection)
{
    return mprotect((void *)pages.start, pages.end - pages.start, protection) ? errno : 0;
}

static void rebind_slot(const mt_slot *slot, void *context)
{
    patching *work = context;
    const mt_binding *binding = binding_for(work, slot->name);
    if (!binding || work->status) {
        return;
    }
    bool is_lazy = slot->may_be_lazy && mt_extent_has(work->object->whole, *slot->place);
    if (*slot->place != real_of(binding) &&
        !(is_lazy && (work->uses_global_scope || !is_contested(work, binding)))) {
        return;
    }
    if (mt_extent_has(work->object->relro, slot->place) && !work->is_unlocked) {
        work->status = protect(work->object->relro, PROT_READ | PROT_WRITE);
        work->is_unlocked = !work->status;
    }
    if (!work->status) {
        __atomic_store_n(slot->place, binding->wrapper, __ATOMIC_RELEASE);
    }
}

static int rebind_object(const mt_object *object, bool came_with_program)
{
    patching work = {object, mt_object_pin(object), MT_FROM_ORDINARY, came_with_program, false, 0};
    if (!work.handle) {
        return 0;
    }
    for (size_t i = 0; i < caller_count; i++) {
        work.kind = mt_extent_has(object->whole, callers[i].function) ? callers[i].kind : work.kind;
    }
    if (!work.uses_global_scope) {
        mt_object_each_slot(object, note_scope, &work);
    }
    mt_object_each_slot(object, rebind_slot, &work);
    if (work.is_unlocked) {
        protect(object->relro, PROT_READ);
    }
    dlclose(work.handle);
    return work.status;
}

static bool is_among(const mt_object *object, mt_objects objects)
{
    for (size_t i = 0; i < objects.count; i++) {
        if (objects.items[i].dynamic == object->dynamic &&
            !strcmp(objects.items[i].name, object->name)) {
            return true;
        }
    }
    return false;
}

/* Objects that came later than the first pass are all done again, since one of them may have
 * been unloaded and loaded at the same address. */
static int rebind_new_objects(void)
{
    mt_objects objects = mt_objects_list();
    int status = 0;
    bool came_with_program = true;
    for (size_t i = 0; i < objects.count; i++) {
        const mt_object *object = &objects.items[i];
        bool is_loader = object->base == getauxval(AT_BASE) && object->base;
        bool is_ours = mt_extent_has(object->whole, bindings);
        came_with_program &= !is_loader && !is_ours;
        if (object->dynamic && !is_loader && !is_ours && !is_among(object, first_objects)) {
            int result = rebind_object(object, came_with_program);
            status = status ? status : result;
        }
    }
    if (first_objects.items) {
        mt_objects_free(objects);
    }
    else {
        first_objects = objects;
    }
    (void)dlerror(); /* ours are not for the next caller to find */
    return status;
}

int mt_rebind(void)
{
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    if (!MT_CAN_REBIND) {
        return ENOTSUP;
    }
    if (atomic_flag_test_and_set(&is_busy)) {
        return 0;
    }
    unsigned long long loads = mt_objects_loads();
    int status = loads == loads_seen ? 0 : rebind_new_objects();
    loads_seen = loads;
    atomic_flag_clear(&is_busy);
    return status;
}
