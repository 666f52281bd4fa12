/* CPython, of any version that python_layouts.c knows. None of its headers is needed. */
#include <stdio.h>
#include <string.h>

#include "probe/stack.h"
#include "runtime/python_frames.h"
#include "runtime/python_gil.h"
#include "runtime/python_heap.h"
#include "runtime/runtime.h"

/* Such as "3.12.1 (main, ...". Python need not have been initialised. */
static const char *version(void)
{
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    return get_version ? get_version() : "";
}

static const char *obstacle(void)
{
    static char reason[128];
    /* Each of these builds has the usual version but other layouts, and a symbol of its own. */
    if (dlsym(RTLD_DEFAULT, "_Py_DecRefShared")) {
        return "this Python is the free-threaded build, whose memory memtrack cannot see";
    }
    if (dlsym(RTLD_DEFAULT, "PyModule_Create2TraceRefs")) {
        return "this Python is a debugging build that traces references";
    }
    const char *text = version();
    (void)snprintf(reason, sizeof reason,
                   "this is Python %.*s, and memtrack knows " MT_KNOWN_PYTHONS,
                   (int)strcspn(text, " "), text);
    return mt_python_layout_of(text) ? NULL : reason;
}

static bool start(void)
{
    mt_python_heap_start();
    mt_python_gil_start();
    const mt_frame_reader *reader = mt_python_frames_start(mt_python_layout_of(version()));
    if (reader) {
        mt_stacks_add_reader(reader);
    }
    return reader != NULL;
}

const mt_runtime mt_python = {
    .name = "Python",
    .symbol = "Py_IsInitialized",
    .version = MT_KNOWN_PYTHONS,
    .obstacle = obstacle,
    .bind = mt_python_gil_bind,
    .start = start,
    .follow = mt_python_heap_follow,
};
