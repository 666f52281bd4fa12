/* Finds a function's unwinding rules for our own copy of the unwinder, in place of libgcc's search.
 * Before GCC 12 that takes the loader's lock, whose holder may be waiting for the interpreter that
 * called malloc. */
#include <stddef.h>
#include <stdint.h>

#include "base/atomics.h"
#include "probe/binaries.h"

/* The section .eh_frame_hdr, as every linker writes it. Its offsets count from its start. */
typedef struct {
    uint8_t version, rules_encoding, count_encoding, table_encoding;
    int32_t rules;
    uint32_t count;
    struct {
        int32_t function, rule;
    } table[]; /* sorted */
} rule_index;

typedef struct {
    uint32_t size, common_part;
    int32_t function; /* counts from this field */
    uint32_t function_bytes;
} rule;

enum { UNSIGNED_4 = 0x03, SIGNED_4_FROM_FIELD = 0x1b, SIGNED_4_FROM_SECTION = 0x3b };

typedef struct {
    const void *text, *data, *function;
} rule_bases;

/* A binary search, with a cache of its results because most of its steps miss the CPU's cache. A
 * cached index is checked, since it may be another address's or an unloaded library's. */
static uint32_t place_in(const rule_index *index, const void *address)
{
    enum { HINTS = 1024 };
    static _Atomic uint32_t hints[HINTS];
    _Atomic uint32_t *hint = &hints[((uintptr_t)address ^ (uintptr_t)address / HINTS) % HINTS];
    ptrdiff_t wanted = (const char *)address - (const char *)index;
    uint32_t low = MT_LOAD(*hint);
    if (low < index->count - 1 && index->table[low].function <= wanted &&
        wanted < index->table[low + 1].function) {
        return low;
    }
    low = 0;
    for (uint32_t high = index->count; high - low > 1;) {
        uint32_t middle = low + (high - low) / 2;
        *(index->table[middle].function <= wanted ? &low : &high) = middle;
    }
    MT_STORE(*hint, low);
    return low;
}

/* A "rule" is DWARF's frame description entry (FDE). NULL if none covers the address. */
static const rule *find_rule(const rule_index *index, const void *address, rule_bases *bases)
{
    if (!index || index->version != 1 || index->rules_encoding != SIGNED_4_FROM_FIELD ||
        index->count_encoding != UNSIGNED_4 || index->table_encoding != SIGNED_4_FROM_SECTION ||
        !index->count) {
        return NULL;
    }
    const char *start = (const char *)index;
    uint32_t low = place_in(index, address);
    const rule *found = (const rule *)(start + index->table[low].rule);
    const char *function = start + index->table[low].function;
    if ((const char *)&found->function + found->function != function ||
        (size_t)((const char *)address - function) >= found->function_bytes) {
        return NULL;
    }
    *bases = (rule_bases){.function = function};
    return found;
}

/* Given no rule, the unwinder reads the code at the address, and outside every binary there may be
 * none. So such an address gets any rule, and stack.c ends the stack before that is applied. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the unwinder's name */
const rule *_Unwind_Find_FDE(void *address, rule_bases *bases)
{
    mt_binary binary;
    if (!mt_binary_at(address, &binary)) {
        address = (void *)_Unwind_Find_FDE;
        binary.rule_index = mt_binary_at(address, &binary) ? binary.rule_index : NULL;
    }
    return find_rule(binary.rule_index, address, bases);
}
