#include "inspect/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include "base/limits.h"

enum {
    FIRST_VECTOR_BYTES = 64 << 10,
    LEAF_BYTES = 1 << 18,
    LEAVES = 1 << 16 /* at a byte for each 32, they cover 512 GiB */
};

static mt_vector regions;
static int64_t machine_bytes;

static void *or_exit(void *mapping)
{
    if (mapping == MAP_FAILED) {
        _exit(0);
    }
    return mapping;
}

void *mt_scratch(size_t size)
{
    void *memory = or_exit(mmap(NULL, size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

void *mt_vector_push(mt_vector *vector, size_t item_size)
{
    size_t used = vector->count++ * item_size, old = vector->capacity_bytes;
    if (MT_UNLIKELY(used + item_size > old)) {
        vector->capacity_bytes = old ? 2 * old : FIRST_VECTOR_BYTES;
        vector->items = old ? or_exit(mremap(vector->items, old, 2 * old, MREMAP_MAYMOVE))
                            : mt_scratch(FIRST_VECTOR_BYTES);
    }
    return (char *)vector->items + used;
}

static MT_APART struct mt_sparse_leaf find_leaf(mt_sparse_bytes *map, uintptr_t number)
{
    map->leaves = map->leaves ? map->leaves : mt_scratch(LEAVES * sizeof *map->leaves);
    for (size_t tries = 0; tries < LEAVES; tries++) {
        struct mt_sparse_leaf *leaf = &map->leaves[(number + tries) % LEAVES];
        if (!leaf->bytes) {
            *leaf = (struct mt_sparse_leaf){number, mt_scratch(LEAF_BYTES)};
        }
        if (leaf->number == number) {
            return *leaf;
        }
    }
    _exit(0);
}

uint8_t *mt_sparse_byte(mt_sparse_bytes *map, uintptr_t index)
{
    if (map->last.number != index / LEAF_BYTES || !map->last.bytes) {
        map->last = find_leaf(map, index / LEAF_BYTES);
    }
    return &map->last.bytes[index % LEAF_BYTES];
}

/* A line starts with "7f00-7f80 rw-p". */
static void add_region(char *line, const void *own)
{
    mt_region found = {.start = strtoul(line, &line, 16)};
    found.end = strtoul(line + 1, &line, 16);
    if (!strncmp(line, " rw-s", strlen(" rw-s")) && found.start != (uintptr_t)own) {
        mprotect((void *)found.start, found.end - found.start, PROT_READ);
    }
    if (strncmp(line, " rw-p", strlen(" rw-p")) != 0) {
        return;
    }
    mt_region *last = regions.count ? (mt_region *)regions.items + regions.count - 1 : NULL;
    found.is_reservation = found.end - found.start > (uintptr_t)machine_bytes;
    if (last && last->end >= found.start && !last->is_reservation && !found.is_reservation) {
        last->end = found.end;
    }
    else {
        *(mt_region *)mt_vector_push(&regions, sizeof found) = found;
    }
}

void mt_regions_read(const void *own)
{
    enum { TEXT_SIZE = 4096, LINE_START_SIZE = 48, MOST_REGIONS = 1 << 20 };
    char text[TEXT_SIZE], line[LINE_START_SIZE + 1];
    size_t length = 0;
    machine_bytes = mt_machine_bytes();
    /* A vector that moved would leave a region behind that is no longer there. */
    regions = (mt_vector){.capacity_bytes = MOST_REGIONS * sizeof(mt_region)};
    regions.items = mt_scratch(regions.capacity_bytes);
    int file = open("/proc/self/maps", O_RDONLY);
    for (ssize_t size; (size = read(file, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + size; at++) {
            line[length] = (char)(*at == '\n' ? '\0' : *at);
            length += length < LINE_START_SIZE;
            if (*at == '\n') {
                add_region(line, own);
                length = 0;
            }
        }
    }
    close(file);
}

const mt_region *mt_regions(size_t *count)
{
    *count = regions.count;
    return regions.items;
}

bool mt_has_words(uintptr_t address, size_t count)
{
#ifdef __SANITIZE_ADDRESS__
    /* A guess may read past a block's end. Only reads that skip this check are faults. */
    if (count > UINT32_MAX || address > INTPTR_MAX ||
        __asan_region_is_poisoned((void *)address, count * sizeof address)) {
        return false;
    }
#endif
    const mt_region *all = regions.items;
    size_t low = 0, high = address % sizeof address ? 0 : regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (address < all[middle].start) {
            high = middle;
        }
        else if (address >= all[middle].end) {
            low = middle + 1;
        }
        else {
            return count * sizeof address <= all[middle].end - address;
        }
    }
    return false;
}
