/* Where each version of CPython keeps what its frames are read from, on 64-bit Linux.
 *
 * For a new version, add a row to python_layouts.c and the version to t/long/test_versions.py. That
 * test measures the row from the version's own headers, and prints it if the table differs. */
#ifndef MEMTRACK_RUNTIME_PYTHON_LAYOUTS_H
#define MEMTRACK_RUNTIME_PYTHON_LAYOUTS_H

#define MT_KNOWN_PYTHONS "3.9 to 3.15"

/* Offsets in bytes. */
typedef struct {
    int minor_version;
    struct {
        int interpreter, id;
        int frame;
        int frame_in_cframe; /* 3.11 and 3.12, where `frame` leads to a _PyCFrame */
    } thread;
    struct {
        int previous, code;
        int instruction; /* an address; before 3.11 an index */
        int owner;       /* from 3.11 */
    } frame;
    struct {
        int file, name, first_line;
        int instructions, first_traceable; /* from 3.11 */
    } code;
    struct {
        int ascii_data, other_data;
    } string;
    /* The collector's state in the interpreter's, and its flag in that. These have moved in patch
     * releases, so from 3.13 they are the places in _PyRuntime at which Python gives the offsets.
     */
    struct {
        int state, collecting;
    } gc;
} mt_python_layout;

/* For what Py_GetVersion returns. NULL for a version that is not known, and for an alpha or a beta,
 * whose layouts still change. */
const mt_python_layout *mt_python_layout_of(const char *version);

#endif
