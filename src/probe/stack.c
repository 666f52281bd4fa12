#include "probe/stack.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include <apr_escape.h>
#include <apr_strings.h>

#include "httpd/status/function_names.h"

/* Room for the frames of this module, which are dropped afterwards. */
enum { RAW_DEPTH = MT_STACK_DEPTH + 12, NO_BINARY = -1 };

typedef struct {
    mt_stack *stack;
    int depth;
    struct {
        uintptr_t address;
        uint32_t offset;
        int binary;
    } frames[RAW_DEPTH];
    bool passes_php;
} walk;

static struct {
    bool (*is_executing)(void);
    const char *(*file)(void);
    uint32_t (*line)(void);
} php;

static char program_path[PATH_MAX];

/* Walking takes the loader's lock, and a process forked meanwhile would hang at its next dlopen.
 * So fork waits for walks. A walk never waits for fork, since its thread may hold any lock. */
static const pthread_rwlock_t unlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static pthread_rwlock_t walking;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&walking);
}

static void after_fork(void)
{
    pthread_rwlock_unlock(&walking);
}

static void reset_lock(void)
{
    walking = unlocked;
}

void mt_stacks_start(void)
{
    reset_lock();
    pthread_atfork(before_fork, after_fork, reset_lock);
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) <= 0) {
        apr_cpystrn(program_path, program_invocation_name, sizeof program_path);
    }
    /* The kernel's remark on a program that has been upgraded since it started. */
    *(strstr(program_path, " (deleted)") ?: strchr(program_path, '\0')) = '\0';
    *(void **)&php.file = dlsym(RTLD_DEFAULT, "zend_get_executed_filename");
    *(void **)&php.line = dlsym(RTLD_DEFAULT, "zend_get_executed_lineno");
    *(void **)&php.is_executing =
        php.file && php.line ? dlsym(RTLD_DEFAULT, "zend_is_executing") : NULL;
}

static _Unwind_Reason_Code note_frame(struct _Unwind_Context *context, void *target)
{
    walk *self = target;
    int is_exact = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &is_exact);
    if (address) {
        /* A return address may belong to the next line. */
        self->frames[self->depth].address = address - !is_exact;
        self->frames[self->depth++].binary = NO_BINARY;
    }
    return address && self->depth < RAW_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void find_build_id(mt_loaded_binary *binary, const uint8_t *notes, size_t size, size_t align)
{
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value = APR_ALIGN(at + sizeof *note + note->n_namesz, align);
        at = APR_ALIGN(value + note->n_descsz, align);
        if (at <= size && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            !memcmp(note + 1, "GNU", sizeof "GNU") && note->n_descsz <= MT_BUILD_ID_SIZE) {
            binary->build_id = notes + value;
            binary->build_id_length = note->n_descsz;
        }
    }
}

static mt_loaded_binary describe(const struct dl_phdr_info *object)
{
    mt_loaded_binary binary = {.path = *object->dlpi_name ? object->dlpi_name : program_path};
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (part->p_type == PT_NOTE) {
            find_build_id(&binary, (const uint8_t *)(object->dlpi_addr + part->p_vaddr),
                          part->p_memsz, part->p_align == 8 ? 8 : 4);
        }
    }
    return binary;
}

static bool is_code(const ElfW(Phdr) * part)
{
    return part->p_type == PT_LOAD && part->p_flags & PF_X;
}

/* Gives the frames that lie in one stretch of code the number of the stack's next binary. */
static bool claim_frames(walk *self, uintptr_t start, const ElfW(Phdr) * code)
{
    bool has_frames = false;
    if ((uintptr_t)claim_frames - start < code->p_memsz) {
        return false;
    }
    for (int i = 0; i < self->depth; i++) {
        if (self->frames[i].address - start < code->p_memsz) {
            self->frames[i].offset = (uint32_t)(self->frames[i].address - start + code->p_offset);
            self->frames[i].binary = self->stack->binary_count;
            has_frames = true;
        }
    }
    self->passes_php |= has_frames && (uintptr_t)php.is_executing - start < code->p_memsz;
    return has_frames;
}

static int place_frames(struct dl_phdr_info *object, size_t size, void *target)
{
    walk *self = target;
    bool has_frames = false;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        has_frames |= is_code(part) && claim_frames(self, object->dlpi_addr + part->p_vaddr, part);
    }
    if (has_frames) {
        self->stack->binaries[self->stack->binary_count++] = describe(object);
    }
    return self->stack->binary_count == MT_STACK_BINARIES;
}

void mt_stack_take(mt_stack *stack)
{
    walk self = {.stack = stack};
    stack->depth = stack->binary_count = 0;
    stack->script = NULL;
    if (pthread_rwlock_tryrdlock(&walking)) {
        return;
    }
    _Unwind_Backtrace(note_frame, &self);
    dl_iterate_phdr(place_frames, &self);
    pthread_rwlock_unlock(&walking);

    for (int i = 0; i < self.depth && stack->depth < MT_STACK_DEPTH; i++) {
        if (self.frames[i].binary != NO_BINARY) {
            stack->frames[stack->depth].binary = self.frames[i].binary;
            stack->frames[stack->depth++].offset = self.frames[i].offset;
        }
    }
    /* The engine's state is only this thread's to read while the engine is on its stack. */
    if (self.passes_php && php.is_executing()) {
        stack->script = php.file();
        stack->script_line = php.line();
    }
}

typedef struct {
    const mt_frame *frame;
    uintptr_t base, address;
    uint8_t build_id[MT_BUILD_ID_SIZE]; /* a copy, since the binary may be unloaded */
    size_t build_id_length;
} search;

static int find_address(struct dl_phdr_info *object, size_t size, void *target)
{
    search *self = target;
    const mt_binary *wanted = self->frame->binary;
    if (strcmp(*object->dlpi_name ? object->dlpi_name : program_path, wanted->path) != 0) {
        return 0;
    }
    mt_loaded_binary binary = describe(object);
    char build_id[2 * MT_BUILD_ID_SIZE + 1] = "";
    apr_escape_hex(build_id, binary.build_id, binary.build_id_length, 0, NULL);
    for (int i = 0; i < object->dlpi_phnum && !strcmp(build_id, wanted->build_id); i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (is_code(part) && self->frame->offset - part->p_offset < part->p_filesz) {
            self->base = object->dlpi_addr;
            self->address = self->base + part->p_vaddr + (self->frame->offset - part->p_offset);
            self->build_id_length = binary.build_id_length;
            if (binary.build_id) {
                memcpy(self->build_id, binary.build_id, binary.build_id_length);
            }
        }
    }
    return 1;
}

const char *mt_stack_function(apr_pool_t *pool, const mt_frame *frame)
{
    search self = {.frame = frame};
    if (pthread_rwlock_tryrdlock(&walking) == 0) {
        dl_iterate_phdr(find_address, &self);
        pthread_rwlock_unlock(&walking);
    }
    Dl_info symbol;
    if (!self.address || !dladdr((void *)self.address, &symbol)) {
        return NULL;
    }
    const mt_loaded_binary binary = {.path = frame->binary->path,
                                     .build_id = self.build_id,
                                     .build_id_length = self.build_id_length};
    return symbol.dli_sname ? apr_pstrdup(pool, symbol.dli_sname)
                            : mt_function_name(pool, &binary, self.address - self.base);
}
