/* The loaded ELF objects and their relocations. */
#ifndef MEMTRACK_PROBE_OBJECTS_H
#define MEMTRACK_PROBE_OBJECTS_H

#include <link.h>

#include "base/numbers.h"

#if defined(__x86_64__) && defined(__LP64__)
#define MT_CAN_REBIND 1
enum {
    MT_CALL_SLOT = R_X86_64_JUMP_SLOT,
    MT_DATA_SLOT = R_X86_64_GLOB_DAT,
    MT_POINTER = R_X86_64_64
};
#elif defined(__aarch64__) && defined(__LP64__)
#define MT_CAN_REBIND 1
enum {
    MT_CALL_SLOT = R_AARCH64_JUMP_SLOT,
    MT_DATA_SLOT = R_AARCH64_GLOB_DAT,
    MT_POINTER = R_AARCH64_ABS64
};
#else
#define MT_CAN_REBIND 0
enum { MT_CALL_SLOT = -1, MT_DATA_SLOT = -1, MT_POINTER = -1 };
#endif

typedef struct {
    uintptr_t start, end;
} mt_extent;

static inline bool mt_extent_has(mt_extent extent, const void *address)
{
    return (uintptr_t)address >= extent.start && (uintptr_t)address < extent.end;
}

/* A copy of what the loader says, valid even if the object has gone since. */
typedef struct {
    char *name; /* empty for the program */
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
    mt_extent whole, writable, relro; /* relro: the pages made read-only after relocation */
} mt_object;

typedef struct {
    mt_object *items;
    size_t count;
} mt_objects;

/* In load order; short if memory runs out. It waits for the loader's lock, whose holder may be
 * waiting for an interpreter, so it is for a worker's start only. */
mt_objects mt_objects_list(void);
void mt_objects_free(mt_objects objects);

/* Keeps the object loaded until dlclose of the result. NULL if it has gone. Working on it from
 * inside dl_iterate_phdr instead would race with a thread that is still relocating it. */
void *mt_object_pin(const mt_object *object);

/* An entry of its dynamic section, and what such an entry points to. NULL if it has none. */
const ElfW(Dyn) * mt_object_entry(const mt_object *object, ElfW(Sxword) tag);
const void *mt_object_table(const mt_object *object, ElfW(Sxword) tag);

/* A writable place that the loader fills with a symbol's address. */
typedef struct {
    const char *name;
    void **place;
    bool may_be_lazy; /* until its first call, it may point into the object itself */
} mt_slot;

/* The object must be pinned, or the process have one thread. */
void mt_object_each_slot(const mt_object *object, void (*visit)(const mt_slot *, void *),
                         void *context);

/* Returns 0, or mprotect's error. */
int mt_slot_write(const mt_object *object, void **place, void *value);

#endif
