#include "runtime/python_frames.h"

#include <pthread.h>

#include "runtime/python_gil.h"
#include "runtime/runtime.h"

static struct {
    const char *_PyRuntime; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
    const void *PyCode_Type;
    int (*PyCode_Addr2Line)(const void *code, int offset);
    const char *(*PyGILState_GetThisThreadState)(void);
    const char *(*lock_holder)(void);
} python;

static mt_python_layout layout;
static size_t collecting_offset; /* of the collector's flag, in an interpreter's state */

/* What every version has in the same place. */

typedef struct {
    uint64_t references;
    const void *type;
    int64_t size; /* a string's characters; from 3.11, a code object's instructions */
} object_head;

typedef struct {
    object_head head;
    int64_t hash;
    uint8_t interned : 2, width : 3, is_compact : 1, is_ascii : 1;
} string_head;

enum { INSTRUCTION_BYTES = 2 };
enum { OWNED_BY_GENERATOR = 1, LAST_OWNER_OF_A_SCRIPT = 2 };
enum { REFERENCE_TAG_BITS = 3 }; /* from 3.14, in a frame's pointer to its code */

/* The member of that type at that offset, or 0 if it cannot be read. */
#define READ(walk, type, object, offset)                                   \
    ((object) && mt_walk_can_read(walk, (object) + (offset), sizeof(type)) \
         ? *(type const *)((object) + (offset))                            \
         : (type)0)

static const char *pointer_at(mt_script_walk *walk, const char *object, int offset)
{
    return READ(walk, const char *, object, offset);
}

static const char *current_frame(mt_script_walk *walk, const char *thread)
{
    const char *frame = pointer_at(walk, thread, layout.thread.frame);
    bool is_cframe = layout.minor_version == 11 || layout.minor_version == 12;
    return is_cframe ? pointer_at(walk, frame, layout.thread.frame_in_cframe) : frame;
}

/* A thread's own frames do not change while it is in a C function, with or without the GIL. Python
 * remembers one state for each thread, and none for the thread on which mod_wsgi has made a
 * sub-interpreter. Any other is found through the GIL, or was saved when the GIL was released. */
static const char *running_state(mt_script_walk *walk)
{
    const char *own = python.PyGILState_GetThisThreadState();
    if (current_frame(walk, own)) {
        return own;
    }
    const char *holder = python.lock_holder();
    bool is_ours = READ(walk, pthread_t, holder, layout.thread.id) == pthread_self();
    return is_ours ? holder : mt_python_saved_state();
}

/* A finalizer may have let another thread run in the middle of a collection. That is rare. */
static bool is_collecting(const ucontext_t *interrupted)
{
    mt_script_walk walk = {.interrupted = interrupted};
    const char *thread = running_state(&walk);
    const char *interpreter = pointer_at(&walk, thread, layout.thread.interpreter);
    return thread == python.lock_holder() && READ(&walk, int, interpreter, collecting_offset) == 1;
}

static char *add_utf8(char *end, uint32_t point)
{
    /* A byte of a path that was no UTF-8 is kept as one of these. */
    enum { ESCAPED_BYTES = 0xdc80 };
    if (point < 0x80 || (point & ~0x7fu) == ESCAPED_BYTES) {
        *end++ = (char)point;
        return end;
    }
    int more = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    *end++ = (char)(0xff80 >> more | point >> 6 * more);
    while (more--) {
        *end++ = (char)(0x80 | (point >> 6 * more & 0x3f));
    }
    return end;
}

static uint32_t point_at(mt_script_walk *walk, const char *data, int64_t index, int width)
{
    return width == 1   ? READ(walk, uint8_t, data, index)
           : width == 2 ? READ(walk, uint16_t, data, 2 * index)
                        : READ(walk, uint32_t, data, 4 * index);
}

enum { MOST_POINTS = MT_LONGEST_FRAME_TEXT / 2, ROOM_BYTES = 4 * MOST_POINTS };

static mt_chars chars_of(mt_script_walk *walk, const char *text, char room[ROOM_BYTES])
{
    const string_head *string = (const string_head *)text;
    if (!MT_CAN_READ(walk, string) || !string->is_compact) {
        return (mt_chars){0};
    }
    int64_t length = string->head.size;
    if (string->is_ascii) {
        return (mt_chars){text + layout.string.ascii_data, (size_t)length};
    }
    char *end = room;
    for (int64_t i = length > MOST_POINTS ? length - MOST_POINTS : 0; i < length; i++) {
        end = add_utf8(end, point_at(walk, text + layout.string.other_data, i, string->width));
    }
    return (mt_chars){room, (size_t)(end - room)};
}

/* NULL unless it is a living code object. A block that has been freed starts with nothing or an
 * address, in place of its references. From 3.14, flags lie above the bits of any address. */
static const char *code_of(mt_script_walk *walk, const char *frame)
{
    const uint64_t address_bits = ((uint64_t)1 << 48) - 1;
    uintptr_t tagged = READ(walk, uintptr_t, frame, layout.frame.code);
    const object_head *code = (const object_head *)(tagged & ~(uintptr_t)REFERENCE_TAG_BITS);
    bool is_code = MT_CAN_READ(walk, code) && code->type == python.PyCode_Type &&
                   (code->references & address_bits) - 1 < UINT32_MAX;
    return is_code ? (const char *)code : NULL;
}

/* The instruction under way, in bytes from the first. Negative for a frame that runs no line of a
 * script: one that is still being made, or one of the interpreter's own. */
static int64_t offset_in_code(mt_script_walk *walk, const char *frame, const char *code)
{
    if (layout.minor_version < 11) {
        int64_t last = READ(walk, int, frame, layout.frame.instruction);
        return layout.minor_version == 9 ? last : last * INSTRUCTION_BYTES;
    }
    int64_t offset = (int64_t)(READ(walk, uintptr_t, frame, layout.frame.instruction) -
                               (uintptr_t)(code + layout.code.instructions));
    int owner = READ(walk, uint8_t, frame, layout.frame.owner);
    int64_t first =
        owner == OWNED_BY_GENERATOR ? 0 : READ(walk, int, code, layout.code.first_traceable);
    bool is_in_script = owner <= LAST_OWNER_OF_A_SCRIPT && offset >= first * INSTRUCTION_BYTES &&
                        offset / INSTRUCTION_BYTES < ((const object_head *)code)->size;
    return is_in_script ? offset : -1;
}

static void read_frames(mt_script_walk *walk)
{
    char file[ROOM_BYTES], function[ROOM_BYTES];
    for (const char *frame = current_frame(walk, running_state(walk));
         frame && mt_walk_goes_on(walk); frame = pointer_at(walk, frame, layout.frame.previous)) {
        const char *code = code_of(walk, frame);
        int64_t offset = code ? offset_in_code(walk, frame, code) : -1;
        if (offset < 0) {
            continue;
        }
        int line = python.PyCode_Addr2Line(code, (int)offset);
        mt_script_frame found = {
            .file = chars_of(walk, pointer_at(walk, code, layout.code.file), file),
            .function = chars_of(walk, pointer_at(walk, code, layout.code.name), function),
            .line = (uint32_t)(line > 0 ? line : READ(walk, int, code, layout.code.first_line))};
        if (!mt_walk_add(walk, &found)) {
            return;
        }
    }
}

/* See mt_python_layout's `gc`. */
static size_t gc_offset(int entry)
{
    return layout.minor_version < 13 ? (size_t)entry
                                     : *(const uint64_t *)(python._PyRuntime + entry);
}

const mt_frame_reader *mt_python_frames_start(const mt_python_layout *known)
{
    static mt_frame_reader reader = {.read = read_frames, .is_collecting = is_collecting};
    layout = *known;
    *(void **)&python.lock_holder =
        dlsym(RTLD_DEFAULT, layout.minor_version < 13 ? "_PyThreadState_UncheckedGet"
                                                      : "PyThreadState_GetUnchecked");
    if (!python.lock_holder || !MT_FIND(python, _PyRuntime) || !MT_FIND(python, PyCode_Type) ||
        !MT_FIND(python, PyCode_Addr2Line) || !MT_FIND(python, PyGILState_GetThisThreadState)) {
        return NULL;
    }
    collecting_offset = gc_offset(layout.gc.state) + gc_offset(layout.gc.collecting);
    reader.interpreter = reader.loop = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    return &reader;
}
