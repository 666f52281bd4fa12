/* Watches mod_wsgi and C extensions give up the GIL. Python's own calls are not seen. */
#ifndef MEMTRACK_RUNTIME_PYTHON_GIL_H
#define MEMTRACK_RUNTIME_PYTHON_GIL_H

/* Before mt_rebind_apply. */
void mt_python_gil_bind(void);

/* After it. */
void mt_python_gil_start(void);

/* This thread's request has finished running Python, and is about to give up the GIL. */
void mt_python_pause(void);

/* The PyThreadState that this thread's request has set aside to work without the GIL, or NULL. */
void *mt_python_saved_state(void);

#endif
