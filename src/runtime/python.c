/* CPython's frames. Its own functions for them allocate, so they are read from its structures. */
#ifdef HAVE_PYTHON
#define Py_BUILD_CORE_MODULE
#define NDEBUG /* its inline functions would assert, through symbols that are not linked */
#include <Python.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_interp.h>
#endif

#include <pthread.h>

#include "probe/stack.h"
#include "runtime/python_gil.h"
#include "runtime/python_heap.h"
#include "runtime/runtime.h"

#ifdef HAVE_PYTHON

static struct {
    MT_POINTER_TO(Py_Version);
    MT_POINTER_TO(PyCode_Type);
    MT_POINTER_TO(PyCode_Addr2Line);
    MT_POINTER_TO(PyGILState_GetThisThreadState);
    PyThreadState *(*lock_holder)(void);
} python;

#if PY_MINOR_VERSION >= 13
#define LOCK_HOLDER "PyThreadState_GetUnchecked"
#define CURRENT_FRAME(walk, thread) ((thread)->current_frame)
#define CODE_OF(frame) ((PyCodeObject *)(frame)->f_executable)
#else
#define LOCK_HOLDER "_PyThreadState_UncheckedGet"
#define CURRENT_FRAME(walk, thread) \
    (MT_CAN_READ(walk, (thread)->cframe) ? (thread)->cframe->current_frame : NULL)
#define CODE_OF(frame) ((frame)->f_code)
#endif

/* A thread's own frames stand still while it is in a C function, with or without the GIL. Python
 * remembers one state for each thread, and none for the thread on which mod_wsgi has made a
 * sub-interpreter. Any other is found through the GIL, or was set aside with it. */
static PyThreadState *running_state(mt_script_walk *walk)
{
    PyThreadState *own = python.PyGILState_GetThisThreadState();
    if (MT_CAN_READ(walk, own) && CURRENT_FRAME(walk, own)) {
        return own;
    }
    PyThreadState *holder = python.lock_holder();
    bool is_ours = MT_CAN_READ(walk, holder) && holder->thread_id == (unsigned long)pthread_self();
    return is_ours ? holder : mt_python_saved_state();
}

/* A finalizer may have let another thread run in the middle of a collection. That is rare. */
static bool is_collecting(const ucontext_t *interrupted)
{
    mt_script_walk walk = {.interrupted = interrupted};
    const PyThreadState *thread = running_state(&walk);
    return thread && thread == python.lock_holder() && thread->interp &&
           MT_CAN_READ(&walk, &thread->interp->gc.collecting) && thread->interp->gc.collecting == 1;
}

static char *add_utf8(char *end, Py_UCS4 point)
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

enum { MOST_POINTS = MT_LONGEST_FRAME_TEXT / 2, ROOM_BYTES = 4 * MOST_POINTS };

static mt_chars chars_of(mt_script_walk *walk, PyObject *text, char room[ROOM_BYTES])
{
    if (!MT_CAN_READ(walk, (PyASCIIObject *)text) || !PyUnicode_IS_COMPACT(text)) {
        return (mt_chars){0};
    }
    const char *data = PyUnicode_DATA(text);
    int64_t length = ((PyASCIIObject *)text)->length, width = PyUnicode_KIND(text);
    if (PyUnicode_IS_ASCII(text)) {
        return (mt_chars){data, (size_t)length};
    }
    char *end = room;
    for (int64_t i = mt_max(length - MOST_POINTS, 0);
         i < length && mt_walk_can_read(walk, data + i * width, (size_t)width); i++) {
        end = add_utf8(end, PyUnicode_READ((int)width, data, i));
    }
    return (mt_chars){room, (size_t)(end - room)};
}

/* The index of the instruction under way, or -1 for a frame that runs no line of a script. A
 * block that has been freed starts with nothing or an address, in place of its references. */
static int64_t instruction_of(mt_script_walk *walk, _PyInterpreterFrame *frame)
{
    PyCodeObject *code = CODE_OF(frame);
    if (!MT_CAN_READ(walk, code) || Py_TYPE(code) != python.PyCode_Type ||
        (size_t)code->ob_base.ob_base.ob_refcnt - 1 >= UINT32_MAX || _PyFrame_IsIncomplete(frame)) {
        return -1;
    }
    int64_t index = _PyInterpreterFrame_LASTI(frame);
    return index < code->ob_base.ob_size ? index : -1;
}

static void read_frames(mt_script_walk *walk)
{
    char file[ROOM_BYTES], function[ROOM_BYTES];
    const PyThreadState *thread = running_state(walk);
    for (_PyInterpreterFrame *frame = thread ? CURRENT_FRAME(walk, thread) : NULL;
         MT_CAN_READ(walk, frame) && mt_walk_goes_on(walk); frame = frame->previous) {
        int64_t index = instruction_of(walk, frame);
        if (index < 0) {
            continue;
        }
        PyCodeObject *code = CODE_OF(frame);
        int line = python.PyCode_Addr2Line(code, (int)(index * (int)sizeof(_Py_CODEUNIT)));
        mt_script_frame found = {.file = chars_of(walk, code->co_filename, file),
                                 .function = chars_of(walk, code->co_qualname, function),
                                 .line = (uint32_t)(line > 0 ? line : code->co_firstlineno)};
        if (!mt_walk_add(walk, &found)) {
            return;
        }
    }
}

/* A build without the GIL has the same version, and other layouts. Only it has this function. */
static bool is_as_built(void)
{
#ifdef Py_GIL_DISABLED
    return false;
#else
    return MT_FIND(python, Py_Version) && *python.Py_Version >> 16 == PY_VERSION_HEX >> 16 &&
           !dlsym(RTLD_DEFAULT, "_Py_DecRefShared");
#endif
}

static bool start_frames(void)
{
    static mt_frame_reader reader = {.read = read_frames, .is_collecting = is_collecting};
    *(void **)&python.lock_holder = dlsym(RTLD_DEFAULT, LOCK_HOLDER);
    if (!is_as_built() || !python.lock_holder || !MT_FIND(python, PyCode_Type) ||
        !MT_FIND(python, PyCode_Addr2Line) || !MT_FIND(python, PyGILState_GetThisThreadState)) {
        return false;
    }
    reader.interpreter = reader.loop = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    mt_stacks_add_reader(&reader);
    return true;
}

#define HEADERS_VERSION MT_VERSION(PY_MAJOR_VERSION, PY_MINOR_VERSION)
#else
#define HEADERS_VERSION NULL
#define start_frames() false
#endif

static bool start(void)
{
    mt_python_heap_start();
    mt_python_gil_start();
    return start_frames();
}

const mt_runtime mt_python = {
    .name = "Python",
    .symbol = "Py_IsInitialized",
    .version = HEADERS_VERSION,
    .bind = mt_python_gil_bind,
    .start = start,
};
