/* The loader's list may change while it is read. What came with the program is never unloaded, and
 * is read as it is. Any later entry may have been freed, so each pointer is tested for readability
 * before it is followed, nothing is read during an unloading, and an entry counts only if the
 * binary's own headers agree with it. */
#include "probe/binaries.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

#include "base/atomics.h"
#include "probe/scripts.h"

enum {
    MOST_ENTRIES = 4096, /* freed entries could form a cycle */
    HEADER_BYTES = 4096, /* a library's program headers are in its first page */
    HINTS = 256,
    BYTES_PER_HINT = 64 * MT_KIB
};

/* Reading a freed entry is part of the method. */
#define MAY_READ_FREED __attribute__((no_sanitize_address))

static bool can_read(const void *start, size_t size)
{
    uintptr_t first = (uintptr_t)start, last = first + size - sizeof first;
    return first && first % sizeof first == 0 && mt_is_readable(first) &&
           (first / HEADER_BYTES == last / HEADER_BYTES || mt_is_readable(last)) &&
           __atomic_load_n(&_r_debug.r_state, __ATOMIC_ACQUIRE) != RT_DELETE;
}

static bool has_address(const struct link_map *map, const void *address, mt_binary *found)
{
    const ElfW(Ehdr) *header = (const void *)map->l_addr;
    const ElfW(Phdr) *parts = (const void *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    if (map != _r_debug.r_map) {
        if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
            header->e_phoff + header->e_phnum * sizeof *parts > HEADER_BYTES) {
            return false;
        }
        parts = (const void *)((const char *)header + header->e_phoff);
        count = header->e_phnum;
    }
    *found = (mt_binary){.map = map, .start = header};
    bool is_inside = false, is_same_binary = false;
    for (const ElfW(Phdr) *part = parts; part < parts + count; part++) {
        uintptr_t start = map->l_addr + part->p_vaddr;
        is_inside |= part->p_type == PT_LOAD && (uintptr_t)address - start < part->p_memsz;
        is_same_binary |= part->p_type == PT_DYNAMIC && start == (uintptr_t)map->l_ld;
        if (part->p_type == PT_GNU_EH_FRAME) {
            found->rule_index = (const void *)start;
        }
    }
    return is_inside && is_same_binary;
}

/* Of the two, the library that starts closer below the address. One that was linked for a fixed
 * address has no l_addr, and is never found. */
static const struct link_map *closer(const struct link_map *best, const struct link_map *other,
                                     const void *address)
{
    bool is_closer =
        other->l_addr > (best ? best->l_addr : 0) && other->l_addr <= (uintptr_t)address;
    return is_closer ? other : best;
}

/* The loader's own entry comes after the program's and among those that came with it. */
static bool search_first_entries(const void *address, mt_binary *found)
{
    const struct link_map *best = NULL, *map = _r_debug.r_map;
    if (has_address(map, address, found)) {
        return true;
    }
    for (map = map->l_next; map && map->l_addr != _r_debug.r_ldbase; map = map->l_next) {
        best = closer(best, map, address);
    }
    /* A library's dynamic section nearly always follows its code. The full search finds the rest.
     */
    return best && (const void *)best->l_ld > address && has_address(best, address, found);
}

MAY_READ_FREED static bool is_listed_with_address(const struct link_map *map, const void *address,
                                                  mt_binary *found)
{
    return can_read(map, sizeof *map) && can_read(map->l_prev, sizeof *map) &&
           map->l_prev->l_next == map && can_read((const void *)map->l_addr, HEADER_BYTES) &&
           has_address(map, address, found);
}

bool mt_binary_search(const void *address, mt_binary *found)
{
    static const struct link_map *_Atomic hints[HINTS];
    const struct link_map *_Atomic *hint = &hints[(uintptr_t)address / BYTES_PER_HINT % HINTS];
    if (search_first_entries(address, found) ||
        is_listed_with_address(MT_LOAD(*hint), address, found)) {
        return true;
    }
    const struct link_map *best = NULL, *map = _r_debug.r_map->l_next;
    for (int i = 0; i < MOST_ENTRIES && can_read(map, sizeof *map); i++, map = map->l_next) {
        best = closer(best, map, address);
    }
    if (!is_listed_with_address(best, address, found)) {
        return false;
    }
    MT_STORE(*hint, best);
    return true;
}

bool mt_binary_at(const void *address, mt_binary *found)
{
#ifdef HAVE__DL_FIND_OBJECT
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object)) {
        return false;
    }
    *found = (mt_binary){object.dlfo_link_map, object.dlfo_map_start, object.dlfo_eh_frame};
    return true;
#else
    return mt_binary_search(address, found);
#endif
}
