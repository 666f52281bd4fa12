/* Finds the pages of Ruby's heap by their own structure. Ruby's function for that first finishes
 * the sweep, which runs extensions' code to free their objects. */
#include "runtime/ruby_objects.h"

enum {
    SMALLEST_PAGE_BYTES = 16 << 10, /* a page lies at a multiple of its size */
    LARGEST_PAGE_BYTES = 64 << 10,
    SMALLEST_SLOT_BYTES = 40,
    DESCRIPTOR_WORDS = 8
};

/* A page starts with a pointer to this, which points back at its first slot a few words on. */
typedef struct {
    uint16_t slot_bytes, slots;
} descriptor;

/* 0 unless it is a page. */
static uintptr_t first_slot(uintptr_t page)
{
    uintptr_t address = mt_word_at(page, 0);
    const descriptor *of = (const descriptor *)address;
    if (!mt_has_words(address, DESCRIPTOR_WORDS) || of->slot_bytes < SMALLEST_SLOT_BYTES ||
        of->slot_bytes * of->slots > LARGEST_PAGE_BYTES) {
        return 0;
    }
    for (int i = 1; i < DESCRIPTOR_WORDS; i++) {
        uintptr_t first = mt_word_at(address, i);
        if (first > page && first <= page + 2 * (uintptr_t)of->slot_bytes &&
            mt_has_words(first, (size_t)of->slot_bytes * of->slots / sizeof first)) {
            return first;
        }
    }
    return 0;
}

int64_t mt_ruby_each_object(void (*visit)(mt_value object, int64_t slot_bytes, void *context),
                            void *context)
{
    size_t count;
    int64_t slots = 0;
    for (const mt_region *region = mt_regions(&count); count--; region++) {
        for (uintptr_t page = MT_ALIGN(region->start, SMALLEST_PAGE_BYTES); page < region->end;
             page += SMALLEST_PAGE_BYTES) {
            mt_value object = first_slot(page);
            const descriptor *of = (const descriptor *)mt_word_at(page, 0);
            for (int i = 0; object && i < of->slots; i++, slots++, object += of->slot_bytes) {
                mt_ruby_type type = mt_ruby_type_of(object);
                if (type != MT_RB_NONE && type != MT_RB_ZOMBIE && type != MT_RB_MOVED) {
                    visit(object, of->slot_bytes, context);
                }
            }
        }
    }
    return slots;
}
