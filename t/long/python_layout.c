/* Measures a row of src/runtime/python_layouts.c from the headers of one Python, and prints it.
 * Fails if the table has another, or if what is taken to hold in every version does not. */
#define Py_BUILD_CORE_MODULE
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif
#include <stddef.h>

#include "runtime/python_layouts.h"

#define THREAD(member) offsetof(PyThreadState, member)
#define CODE(member) offsetof(PyCodeObject, member)
#define FRAME(member) offsetof(_PyInterpreterFrame, member)
#define OLD_FRAME(member) offsetof(PyFrameObject, member)

static const mt_python_layout MEASURED = {
    .minor_version = PY_MINOR_VERSION,
    .string = {sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject)},
#if PY_MINOR_VERSION >= 13
    .thread = {THREAD(interp), THREAD(thread_id), THREAD(current_frame)},
    .frame = {FRAME(previous), FRAME(f_executable), FRAME(instr_ptr), FRAME(owner)},
    .gc = {offsetof(_PyRuntimeState, debug_offsets.interpreter_state.gc),
           offsetof(_PyRuntimeState, debug_offsets.gc.collecting)},
#else
    .gc = {offsetof(PyInterpreterState, gc), offsetof(struct _gc_runtime_state, collecting)},
#if PY_MINOR_VERSION >= 11
    .thread = {THREAD(interp), THREAD(thread_id), THREAD(cframe),
               offsetof(_PyCFrame, current_frame)},
    .frame = {FRAME(previous), FRAME(f_code), FRAME(prev_instr), FRAME(owner)},
#else
    .thread = {THREAD(interp), THREAD(thread_id), THREAD(frame)},
    .frame = {OLD_FRAME(f_back), OLD_FRAME(f_code), OLD_FRAME(f_lasti)},
#endif
#endif
#if PY_MINOR_VERSION >= 11
    .code = {CODE(co_filename), CODE(co_qualname), CODE(co_firstlineno), CODE(co_code_adaptive),
             CODE(_co_firsttraceable)},
#else
    .code = {CODE(co_filename), CODE(co_name), CODE(co_firstlineno)},
#endif
};

_Static_assert(offsetof(PyVarObject, ob_base.ob_type) == 8 && offsetof(PyVarObject, ob_size) == 16,
               "an object's head");
_Static_assert(offsetof(PyASCIIObject, length) == 16 && offsetof(PyASCIIObject, state) == 32,
               "a string's head");
#if PY_MINOR_VERSION >= 11
_Static_assert(FRAME_OWNED_BY_GENERATOR == 1 && FRAME_OWNED_BY_FRAME_OBJECT == 2, "owners");
_Static_assert(sizeof(_Py_CODEUNIT) == 2, "an instruction");
#endif

static int has_usual_string_bits(void)
{
    PyASCIIObject string = {.state = {.kind = 5, .compact = 1}}, ascii = {.state.ascii = 1};
    return *(unsigned char *)&string.state == (5 << 2 | 1 << 5) &&
           *(unsigned char *)&ascii.state == 1 << 6;
}

int main(void)
{
    const mt_python_layout *row = &MEASURED, *known = mt_python_layout_of(PY_VERSION);
    printf("{%d, {%d, %d, %d, %d}, {%d, %d, %d, %d}, {%d, %d, %d, %d, %d}, {%d, %d}, {%d, %d}},\n",
           row->minor_version, row->thread.interpreter, row->thread.id, row->thread.frame,
           row->thread.frame_in_cframe, row->frame.previous, row->frame.code,
           row->frame.instruction, row->frame.owner, row->code.file, row->code.name,
           row->code.first_line, row->code.instructions, row->code.first_traceable,
           row->string.ascii_data, row->string.other_data, row->gc.state, row->gc.collecting);
    if (!has_usual_string_bits()) {
        puts("The bits of a string's state have moved.");
        return 1;
    }
    return !known || memcmp(known, row, sizeof *row);
}
