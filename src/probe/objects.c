#include "probe/objects.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A process forked while dl_iterate_phdr holds the loader's lock hangs at its next dlopen, so
 * fork waits for this. */
static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;

static void lock_listing(void)
{
    pthread_mutex_lock(&listing);
}

static void unlock_listing(void)
{
    pthread_mutex_unlock(&listing);
}

static void guard_against_fork(void)
{
    pthread_atfork(lock_listing, unlock_listing, unlock_listing);
}

static void iterate(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_against_fork);
    lock_listing();
    dl_iterate_phdr(visit, context);
    unlock_listing();
}

static int read_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

unsigned long long mt_objects_loads(void)
{
    unsigned long long loads = 0;
    iterate(read_loads, &loads);
    return loads;
}

static void widen(mt_extent *extent, mt_extent part)
{
    extent->start = extent->end && extent->start < part.start ? extent->start : part.start;
    extent->end = extent->end > part.end ? extent->end : part.end;
}

static int copy_object(struct dl_phdr_info *info, size_t size, void *context)
{
    mt_objects *objects = context;
    mt_object *items = realloc(objects->items, (objects->count + 1) * sizeof *items);
    if (!items) {
        return 1;
    }
    objects->items = items;
    mt_object object = {.name = strdup(info->dlpi_name), .base = info->dlpi_addr};
    uintptr_t whole_pages = ~((uintptr_t)getpagesize() - 1);
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        uintptr_t start = object.base + header->p_vaddr;
        mt_extent part = {start, start + header->p_memsz};
        if (header->p_type == PT_DYNAMIC) {
            object.dynamic = (const ElfW(Dyn) *)start;
        }
        else if (header->p_type == PT_GNU_RELRO) {
            object.relro = (mt_extent){part.start & whole_pages, part.end & whole_pages};
        }
        else if (header->p_type == PT_LOAD) {
            widen(&object.whole, part);
            if (header->p_flags & PF_W) {
                widen(&object.writable, part);
            }
        }
    }
    if (object.name) {
        items[objects->count++] = object;
    }
    return 0;
}

mt_objects mt_objects_list(void)
{
    mt_objects objects = {NULL, 0};
    iterate(copy_object, &objects);
    return objects;
}

void mt_objects_free(mt_objects objects)
{
    for (size_t i = 0; i < objects.count; i++) {
        free(objects.items[i].name);
    }
    free(objects.items);
}

void *mt_object_pin(const mt_object *object)
{
    void *handle = dlopen(*object->name ? object->name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (handle && (dlinfo(handle, RTLD_DI_LINKMAP, &map) || map->l_ld != object->dynamic ||
                   map->l_addr != object->base)) {
        dlclose(handle);
        return NULL;
    }
    return handle;
}

static uintptr_t dynamic_value(const mt_object *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry->d_un.d_val;
        }
    }
    return 0;
}

/* The loader relocates these entries in place, except where the section is read-only. */
static const void *dynamic_pointer(const mt_object *object, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (const void *)(value && value < object->whole.start ? value + object->base : value);
}

void mt_object_each_slot(const mt_object *object, void (*visit)(const mt_slot *, void *),
                         void *context)
{
    static const int tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const Elf64_Sym *symbols = dynamic_pointer(object, DT_SYMTAB);
    const char *names = dynamic_pointer(object, DT_STRTAB);
    for (size_t table = 0; MT_CAN_REBIND && symbols && table < MT_COUNT_OF(tables); table++) {
        const Elf64_Rela *relocations = dynamic_pointer(object, tables[table][0]);
        size_t count = dynamic_value(object, tables[table][1]) / sizeof *relocations;
        /* The first table opens with relocations that name no symbol, often most of it. */
        for (size_t i = table ? 0 : dynamic_value(object, DT_RELACOUNT); i < count; i++) {
            const Elf64_Rela *relocation = &relocations[i];
            int type = (int)ELF64_R_TYPE(relocation->r_info);
            void **place = (void **)(object->base + relocation->r_offset);
            if ((type == MT_CALL_SLOT || type == MT_DATA_SLOT || type == MT_POINTER) &&
                !relocation->r_addend && mt_extent_has(object->writable, place) &&
                (uintptr_t)place % sizeof *place == 0) {
                const char *name = names + symbols[ELF64_R_SYM(relocation->r_info)].st_name;
                visit(&(mt_slot){name, place, type == MT_CALL_SLOT}, context);
            }
        }
    }
}
