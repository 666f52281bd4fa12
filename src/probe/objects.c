#include "probe/objects.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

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
    dl_iterate_phdr(copy_object, &objects);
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

const ElfW(Dyn) * mt_object_entry(const mt_object *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry;
        }
    }
    return NULL;
}

static uintptr_t dynamic_value(const mt_object *object, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = mt_object_entry(object, tag);
    return entry ? entry->d_un.d_val : 0;
}

/* The loader relocates these entries in place, except where the section is read-only. */
const void *mt_object_table(const mt_object *object, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(object, tag);
    return (const void *)(value && value < object->whole.start ? value + object->base : value);
}

void mt_object_each_slot(const mt_object *object, void (*visit)(const mt_slot *, void *),
                         void *context)
{
    static const int tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
    const Elf64_Sym *symbols = mt_object_table(object, DT_SYMTAB);
    const char *names = mt_object_table(object, DT_STRTAB);
    for (size_t table = 0; MT_CAN_REBIND && symbols && table < MT_COUNT_OF(tables); table++) {
        const Elf64_Rela *relocations = mt_object_table(object, tables[table][0]);
        size_t count = dynamic_value(object, tables[table][1]) / sizeof *relocations;
        /* The first table opens with relocations that name no symbol, often most of it. */
        for (size_t i = table ? 0 : dynamic_value(object, DT_RELACOUNT); i < count; i++) {
            const Elf64_Rela *relocation = &relocations[i];
            int type = (int)ELF64_R_TYPE(relocation->r_info);
            void **place = (void **)(object->base + relocation->r_offset);
            /* The addend of a call's slot is no offset: -z mark-plt keeps its stub's place there.
             */
            bool is_exact = type == MT_CALL_SLOT || !relocation->r_addend;
            if ((type == MT_CALL_SLOT || type == MT_DATA_SLOT || type == MT_POINTER) && is_exact &&
                mt_extent_has(object->writable, place) && (uintptr_t)place % sizeof *place == 0) {
                const char *name = names + symbols[ELF64_R_SYM(relocation->r_info)].st_name;
                visit(&(mt_slot){name, place, type == MT_CALL_SLOT}, context);
            }
        }
    }
}

int mt_slot_write(const mt_object *object, void **place, void *value)
{
    uintptr_t page_bytes = (uintptr_t)getpagesize();
    void *page = (void *)((uintptr_t)place & ~(page_bytes - 1));
    bool is_locked = mt_extent_has(object->relro, place);
    if (is_locked && mprotect(page, page_bytes, PROT_READ | PROT_WRITE)) {
        return errno;
    }
    __atomic_store_n(place, value, __ATOMIC_RELEASE);
    if (is_locked) {
        mprotect(page, page_bytes, PROT_READ);
    }
    return 0;
}
