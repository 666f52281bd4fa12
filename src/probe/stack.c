#include "probe/stack.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

#include "probe/binaries.h"

enum {
    MOST_BINARIES = 24, /* that one stack passes through */
    MOST_READERS = 8
};

typedef struct {
    const struct link_map *map;
    const ElfW(Phdr) * parts;
    size_t part_count;
    int path, build_id; /* among the stack's texts */
} binary;

typedef struct {
    const mt_frame_reader *reader;
    const struct link_map *map;
} interpreter;

typedef struct {
    mt_stack *stack;
    const mt_c_stack *from;
    int binary_count;
    binary binaries[MOST_BINARIES];
} walk;

static interpreter interpreters[MOST_READERS];
static int interpreter_count;

static char program_path[PATH_MAX];
static const struct link_map *own_map;

static const struct link_map *map_of(const void *address)
{
    mt_binary found;
    return mt_binary_at(address, &found) ? found.map : NULL;
}

void mt_stacks_start(void)
{
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) <= 0) {
        (void)snprintf(program_path, sizeof program_path, "%s", program_invocation_name);
    }
    /* The kernel's remark on a program that has been upgraded since it started. */
    *(strstr(program_path, " (deleted)") ?: strchr(program_path, '\0')) = '\0';
    own_map = map_of(program_path);
    interpreter_count = 0;
}

void mt_stacks_add_reader(const mt_frame_reader *reader)
{
    if (interpreter_count < MOST_READERS) {
        interpreters[interpreter_count++] = (interpreter){reader, map_of(reader->interpreter)};
    }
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
static const binary *binary_of(walk *self, const mt_binary *found)
{
    const struct link_map *map = found->map;
    for (int i = 0; i < self->binary_count; i++) {
        if (self->binaries[i].map == map) {
            return &self->binaries[i];
        }
    }
    if (self->binary_count == MOST_BINARIES) {
        return NULL;
    }
    binary *added = &self->binaries[self->binary_count++];
    const ElfW(Ehdr) *header = found->start;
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

static void note_interpreter(mt_c_stack *self, const struct link_map *map, uintptr_t function)
{
    for (int i = 0; i < interpreter_count && !self->reader; i++) {
        if (interpreters[i].map == map) {
            self->reader = interpreters[i].reader;
            self->interpreter = map;
        }
    }
    if (self->reader && self->interpreter == map && function != getauxval(AT_ENTRY)) {
        self->last_in_interpreter = self->count;
        self->is_in_collector |= function && function == (uintptr_t)self->reader->collector;
        if (self->loop < 0 && function && function == (uintptr_t)self->reader->loop) {
            self->loop = self->count;
        }
    }
}

static _Unwind_Reason_Code note_call(struct _Unwind_Context *context, void *target)
{
    mt_c_stack *self = target;
    int is_exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    const struct link_map *map = map_of((void *)(address - !is_exact));
    if (!map) {
        self->ends_outside_binaries = address != 0;
        return _URC_END_OF_STACK;
    }
    if (self->awaits_signal_frame && !is_exact) {
        return _URC_NO_REASON;
    }
    self->awaits_signal_frame = false;
    /* A greenlet owns the stack only up to its start. Beyond lies whatever another left there. */
    if (map != self->latest && strstr(map->l_name, "/_greenlet.")) {
        return _URC_END_OF_STACK;
    }
    self->latest = map;
    if (map != own_map) {
        note_interpreter(self, map, _Unwind_GetRegionStart(context));
        /* A return address may belong to the next line. */
        self->calls[self->count++] = address - !is_exact;
    }
    return self->count < MT_MOST_CALLS ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void mt_c_stack_take(mt_c_stack *calls, bool is_interrupted)
{
    memset(calls, 0, offsetof(mt_c_stack, calls));
    calls->awaits_signal_frame = is_interrupted;
    calls->loop = -1;
    _Unwind_Backtrace(note_call, calls);
    for (int i = 0; i < interpreter_count && !calls->reader && calls->ends_outside_binaries; i++) {
        if (interpreters[i].reader->compiles) {
            calls->reader = interpreters[i].reader;
            calls->interpreter = interpreters[i].map;
        }
    }
}

static void add_calls(walk *self, int first, int end, const struct link_map *left_out)
{
    const uintptr_t *calls = self->from->calls;
    for (const uintptr_t *call = calls + first; call < calls + end; call++) {
        mt_binary found;
        if (!mt_binary_at((const void *)*call, &found) || found.map == left_out) {
            continue;
        }
        const binary *object = binary_of(self, &found);
        if (!object || (!mt_stack_can_spare(self->stack, object->path) &&
                        !mt_stack_add_frame(self->stack, false, object->path, object->build_id,
                                            offset_in_file(object, *call)))) {
            return;
        }
    }
}

static void start_again(walk *self)
{
    mt_stack_empty(self->stack);
    self->binary_count = 0;
}

/* The C functions that the innermost script called, then the scripts, then what started the
 * interpreter. False if no script runs on this thread. */
static bool add_with_scripts(walk *self, const ucontext_t *interrupted)
{
    const mt_c_stack *from = self->from;
    int outer = from->ends_outside_binaries ? from->count : from->last_in_interpreter;
    start_again(self);
    add_calls(self, 0, from->loop < 0 ? outer : from->loop, from->interpreter);
    int depth = self->stack->depth;
    from->reader->read(&(mt_script_walk){.stack = self->stack, .interrupted = interrupted});
    if (self->stack->depth == depth) {
        return false;
    }
    add_calls(self, outer, from->count, from->interpreter);
    return true;
}

void mt_stack_complete(mt_stack *stack, const mt_c_stack *calls, const ucontext_t *interrupted)
{
    walk self = {.stack = stack, .from = calls};
    if (!calls->reader || !add_with_scripts(&self, interrupted)) {
        start_again(&self);
        add_calls(&self, 0, calls->count, NULL);
    }
}

void mt_stack_take(mt_stack *stack)
{
    mt_c_stack calls;
    mt_c_stack_take(&calls, false);
    mt_stack_complete(stack, &calls, NULL);
}
