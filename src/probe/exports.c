/* The loader is given a changed copy of the object's symbol table. The table itself may share
 * its pages with code, which a hardened system lets nobody write. The dynamic section stays as it
 * is too, because other code that reads it expects the table inside the object. */
#include "probe/exports.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* The start of glibc's own struct link_map, as it has been since 2.4. */
typedef struct {
    struct link_map published;
    void *real_map;
    Lmid_t name_space;
    void *names;
    const ElfW(Dyn) * entries[DT_NUM]; /* by tag */
} loader_map;

typedef struct table_copy {
    struct table_copy *older;
    ElfW(Dyn) entry;
    ElfW(Sym) symbols[];
} table_copy;

/* Those that the loader has seen are never freed: another thread may be looking something up. */
static table_copy *given;

/* ELF records the number of symbols only in its hash tables. In DT_GNU_HASH, the chain of the
 * highest bucket ends at the last symbol. */
static size_t count_symbols(const mt_object *object)
{
    const struct {
        uint32_t bucket_count, first_hashed, filter_words, shift;
        ElfW(Addr) filter[];
    } *gnu = mt_object_table(object, DT_GNU_HASH);
    if (!gnu) {
        const uint32_t *old = mt_object_table(object, DT_HASH);
        return old ? old[1] : 0;
    }
    const uint32_t *buckets = (const void *)(gnu->filter + gnu->filter_words);
    const uint32_t *chains = buckets + gnu->bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < gnu->bucket_count; i++) {
        last = buckets[i] > last ? buckets[i] : last;
    }
    while (last && !(chains[last - gnu->first_hashed] & 1)) {
        last++;
    }
    return last + 1;
}

/* Returns whether any was replaced. */
static bool replace_all(const mt_object *object, ElfW(Sym) * symbols, size_t count,
                        mt_replacer *replace)
{
    const char *names = mt_object_table(object, DT_STRTAB);
    bool is_changed = false;
    for (ElfW(Sym) *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC) {
            void *function = (void *)(object->base + symbol->st_value);
            void *exported = replace(names + symbol->st_name, function);
            symbol->st_value = (uintptr_t)exported - object->base; /* this may wrap around */
            is_changed |= exported != function;
        }
    }
    return is_changed;
}

static bool give_copy(const mt_object *object, loader_map *map, mt_replacer *replace)
{
    const ElfW(Dyn) *entry = mt_object_entry(object, DT_SYMTAB);
    const ElfW(Sym) *symbols = mt_object_table(object, DT_SYMTAB);
    size_t count = count_symbols(object);
    table_copy *copy = malloc(sizeof *copy + count * sizeof *symbols);
    if (!copy) {
        return false;
    }
    memcpy(copy->symbols, symbols, count * sizeof *symbols);
    copy->entry = *entry;
    copy->entry.d_un.d_ptr += (uintptr_t)copy->symbols - (uintptr_t)symbols;
    if (replace_all(object, copy->symbols, count, replace)) {
        entry = &copy->entry;
        copy->older = given;
        given = copy;
    }
    else {
        free(copy);
    }
    __atomic_store_n(&map->entries[DT_SYMTAB], entry, __ATOMIC_RELEASE);
    return true;
}

bool mt_exports_replace(const mt_object *object, mt_replacer *replace)
{
    void *handle = mt_object_pin(object);
    if (!handle) {
        return false;
    }
    loader_map *map = NULL;
    bool is_done = !dlinfo(handle, RTLD_DI_LINKMAP, &map) &&
                   map->entries[DT_STRTAB] == mt_object_entry(object, DT_STRTAB) &&
                   give_copy(object, map, replace);
    dlclose(handle);
    return is_done;
}
