/* Finds the pages of Ruby's heap by their own structure. Ruby's function for that first finishes
 * the sweep, which runs extensions' code to free their objects. */
#include "inspect/graph.h"
#include "runtime/ruby_objects.h"

enum {
    SMALLEST_PAGE_BYTES = 16 << 10, /* a page lies at a multiple of its size */
    LARGEST_PAGE_BYTES = 64 << 10,
    SMALLEST_SLOT_BYTES = 40,
    LARGEST_SLOT_BYTES = 640,
    DESCRIPTOR_WORDS = 8
};

/* A page starts with a pointer to this, which points back at its first slot a few words on. */
typedef struct {
    uint16_t slot_bytes, slots;
} descriptor;

/* 0 unless it is a page. */
static uintptr_t first_slot(uintptr_t page)
{
    if (!mt_has_words(page, 1)) {
        return 0;
    }
    uintptr_t address = mt_word_at(page, 0);
    const descriptor *of = (const descriptor *)address;
    if (!mt_has_words(address, DESCRIPTOR_WORDS) || of->slot_bytes % SMALLEST_SLOT_BYTES ||
        of->slot_bytes > LARGEST_SLOT_BYTES) {
        return 0;
    }
    int page_bytes =
        of->slot_bytes * of->slots > SMALLEST_PAGE_BYTES ? LARGEST_PAGE_BYTES : SMALLEST_PAGE_BYTES;
    int spare_bytes = page_bytes - of->slot_bytes * of->slots;
    if (spare_bytes < 0 || spare_bytes > 2 * of->slot_bytes) {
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

/* Returns its slots. */
static int add_page(mt_graph *graph, uintptr_t page, mt_value first)
{
    const descriptor *of = (const descriptor *)mt_word_at(page, 0);
    mt_graph_add_overhead(graph, (uintptr_t)of);
    for (int i = 0; i < of->slots; i++) {
        mt_value object = first + (uintptr_t)i * of->slot_bytes;
        if (!mt_ruby_is_freed(object) && !mt_graph_has(graph, object)) {
            mt_graph_add_dead_slot(graph, object, of->slot_bytes);
        }
    }
    return of->slots;
}

/* NULL unless the address is that of a table from objects with finalizers to arrays of those. */
static const mt_ruby_table *as_finalizers(uintptr_t address)
{
    enum { HAS_FINALIZER = 1 << 7 };
    const mt_ruby_table *table = (const mt_ruby_table *)address;
    if (!mt_has_words(address, sizeof *table / sizeof address) || !table->count ||
        table->start >= table->end || table->end - table->start < table->count ||
        !mt_has_words((uintptr_t)&table->entries[table->start], 3)) {
        return NULL;
    }
    mt_value key = table->entries[table->start].key, value = table->entries[table->start].value;
    return mt_has_words(key, 2) && mt_word_at(key, 0) & HAS_FINALIZER && mt_has_words(value, 2) &&
                   mt_ruby_type_of(value) == MT_RB_ARRAY && !mt_word_at(value, 1)
               ? table
               : NULL;
}

/* Since 3.4, Ruby leaves these out of the roots that it lists. Their table belongs to the
 * collector's state, into which a page's descriptor points. */
static void walk_finalizers(mt_graph *graph, uintptr_t page)
{
    enum { HEAP_WORD = 2, STATE_WORDS = 256 };
    uintptr_t heap = mt_word_at(mt_word_at(page, 0), HEAP_WORD);
    for (int i = 0; i < STATE_WORDS && mt_has_words(heap, (size_t)i + 1); i++) {
        const mt_ruby_table *table = as_finalizers(mt_word_at(heap, i));
        for (size_t at = table ? table->start : 0; table && at < table->end; at++) {
            if (table->entries[at].hash != UINTPTR_MAX) { /* which marks a deleted one */
                mt_graph_walk_unnamed(graph, table->entries[at].value, MT_RUBY_FINALIZERS);
            }
        }
    }
}

int64_t mt_ruby_add_garbage(mt_graph *graph)
{
    size_t count;
    int64_t slots = 0;
    for (const mt_region *region = mt_regions(&count); count--; region++) {
        for (uintptr_t page = MT_ALIGN(region->start, SMALLEST_PAGE_BYTES);
             page < region->end && !region->is_reservation; page += SMALLEST_PAGE_BYTES) {
            mt_value first = first_slot(page);
            if (first && !slots && mt_rb.version >= 304) {
                walk_finalizers(graph, page);
            }
            slots += first ? add_page(graph, page, first) : 0;
        }
    }
    return slots;
}
