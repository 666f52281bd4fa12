/* CPython's frames. Its own functions for them allocate, so they are read from its structures. */
#ifndef MEMTRACK_RUNTIME_PYTHON_FRAMES_H
#define MEMTRACK_RUNTIME_PYTHON_FRAMES_H

#include "probe/scripts.h"
#include "runtime/python_layouts.h"

/* Once in each worker. Returns the reader of a Python with that layout, or NULL if it lacks a
 * function that is needed. */
const mt_frame_reader *mt_python_frames_start(const mt_python_layout *known);

#endif
