/* What a memory profile needs of Python's objects: their classes, their text, and whether they are
 * still reachable. All but the first want the GIL. */
#ifndef MEMTRACK_RUNTIME_PYTHON_PROFILE_H
#define MEMTRACK_RUNTIME_PYTHON_PROFILE_H

#include "inspect/object_model.h"

/* Once in each worker, with what mt_python_objects_start has returned. */
void mt_python_profile_start(const mt_object_model *known);

/* A block that may be a sample is about to be freed or resized. */
void mt_python_profile_release(const void *block);

/* This thread's request may have finished running Python. */
void mt_python_profile_pause(void);

#endif
