#include "probe/stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_BINARIES = 16 }; /* that one stack passes through */

typedef struct {
    const struct link_map *map;
    const ElfW(Phdr) * parts;
    size_t part_count;
    int path, build_id; /* among the stack's texts */
} binary;

typedef struct {
    mt_stack *stack;
    int binary_count;
    binary binaries[MOST_BINARIES];
} walk;

static struct {
    bool (*is_executing)(void);
    const char *(*file)(void);
    uint32_t (*line)(void);
    const struct link_map *map;
} php;

static char program_path[PATH_MAX];
static const struct link_map *own_map;

static const struct link_map *map_of(void *address)
{
    struct dl_find_object found;
    return _dl_find_object(address, &found) ? NULL : found.dlfo_link_map;
}

void mt_stacks_start(void)
{
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) <= 0) {
        (void)snprintf(program_path, sizeof program_path, "%s", program_invocation_name);
    }
    /* The kernel's remark on a program that has been upgraded since it started. */
    *(strstr(program_path, " (deleted)") ?: strchr(program_path, '\0')) = '\0';
    own_map = map_of(program_path);
    *(void **)&php.file = dlsym(RTLD_DEFAULT, "zend_get_executed_filename");
    *(void **)&php.line = dlsym(RTLD_DEFAULT, "zend_get_executed_lineno");
    *(void **)&php.is_executing = dlsym(RTLD_DEFAULT, "zend_is_executing");
    php.map = php.file && php.line ? map_of(php.is_executing) : NULL;
}

static int add_hexadecimal(mt_stack *stack, const uint8_t *bytes, size_t length)
{
    static const char DIGITS[] = "0123456789abcdef";
    char text[2 * MT_BUILD_ID_SIZE];
    for (size_t i = 0; i < 2 * length; i++) {
        text[i] = DIGITS[i % 2 ? bytes[i / 2] & 15 : bytes[i / 2] >> 4];
    }
    return mt_stack_add_text(stack, text, 2 * length);
}

static int add_build_id(mt_stack *stack, const binary *object)
{
    for (const ElfW(Phdr) *part = object->parts; part < object->parts + object->part_count;
         part++) {
        const uint8_t *notes = (const uint8_t *)(object->map->l_addr + part->p_vaddr);
        size_t align = part->p_align == 8 ? 8 : 4;
        for (size_t at = 0; part->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= part->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t value = MT_ALIGN(at + sizeof *note + note->n_namesz, align);
            at = MT_ALIGN(value + note->n_descsz, align);
            if (at <= part->p_memsz && note->n_type == NT_GNU_BUILD_ID &&
                note->n_namesz == sizeof "GNU" && !memcmp(note + 1, "GNU", sizeof "GNU") &&
                note->n_descsz <= MT_BUILD_ID_SIZE) {
                return add_hexadecimal(stack, notes + value, note->n_descsz);
            }
        }
    }
    return 0;
}

/* A library's mapping starts with its headers. The program's need not be in one piece. */
static const binary *binary_of(walk *self, const struct dl_find_object *found)
{
    const struct link_map *map = found->dlfo_link_map;
    for (int i = 0; i < self->binary_count; i++) {
        if (self->binaries[i].map == map) {
            return &self->binaries[i];
        }
    }
    if (self->binary_count == MOST_BINARIES) {
        return NULL;
    }
    binary *added = &self->binaries[self->binary_count++];
    const ElfW(Ehdr) *header = found->dlfo_map_start;
    *added = (binary){.map = map};
    if (!*map->l_name) {
        added->parts = (const void *)getauxval(AT_PHDR);
        added->part_count = getauxval(AT_PHNUM);
    }
    else if (!memcmp(header->e_ident, ELFMAG, SELFMAG)) {
        added->parts = (const void *)((const char *)header + header->e_phoff);
        added->part_count = header->e_phnum;
    }
    added->path =
        mt_stack_add_text(self->stack, *map->l_name ? map->l_name : program_path, PATH_MAX);
    added->build_id = add_build_id(self->stack, added);
    return added;
}

static uint32_t offset_in_file(const binary *object, uintptr_t address)
{
    address -= object->map->l_addr;
    for (const ElfW(Phdr) *part = object->parts; part < object->parts + object->part_count;
         part++) {
        if (part->p_type == PT_LOAD && address - part->p_vaddr < part->p_memsz) {
            return (uint32_t)(address - part->p_vaddr + part->p_offset);
        }
    }
    return 0;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *target)
{
    walk *self = target;
    int is_exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    struct dl_find_object found;
    address -= !is_exact; /* a return address may belong to the next line */
    if (_dl_find_object((void *)address, &found)) {
        return _URC_END_OF_STACK;
    }
    if (found.dlfo_link_map == own_map) {
        return _URC_NO_REASON;
    }
    const binary *object = binary_of(self, &found);
    return object && mt_stack_add_frame(self->stack, false, object->path, object->build_id,
                                        offset_in_file(object, address))
               ? _URC_NO_REASON
               : _URC_END_OF_STACK;
}

void mt_stack_take(mt_stack *stack)
{
    walk self = {.stack = stack};
    mt_stack_empty(stack);
    _Unwind_Backtrace(add_frame, &self);
    /* The engine's state is only this thread's to read while the engine is on its stack. */
    for (int i = 0; i < self.binary_count; i++) {
        if (self.binaries[i].map == php.map && php.is_executing()) {
            int file = mt_stack_add_text(stack, php.file(), PATH_MAX);
            stack->depth = (uint16_t)mt_min(stack->depth + 1, MT_STACK_DEPTH);
            memmove(stack->frames + 1, stack->frames, (stack->depth - 1) * sizeof *stack->frames);
            stack->frames[0] = (mt_stack_frame){php.line(), (uint16_t)mt_max(file, 0), 0, true};
        }
    }
}
