/* How an interpreter's frames get into a stack. A runtime supplies a reader, which stack.c calls.
 *
 * A reader allocates nothing, takes no lock, and looks only at what this thread owns. */
#ifndef MEMTRACK_PROBE_SCRIPTS_H
#define MEMTRACK_PROBE_SCRIPTS_H

#include <ucontext.h>

#include "base/stack.h"

/* One reading of an interpreter's frames. */
typedef struct {
    mt_stack *stack;
    /* NULL inside an allocation. After a signal, the registers of the interrupted code: the
     * interpreter may then be halfway through making a frame, and any pointer may be wild. */
    const ucontext_t *interrupted;
    int visits;
    uintptr_t readable_pages[32];
} mt_script_walk;

typedef struct {
    const void *interpreter; /* any address in its binary */
    const void *loop;        /* the function that runs scripts, or NULL if it is not exported */
    bool compiles;           /* to machine code, at which the C stack seems to end */
    void (*read)(mt_script_walk *walk);

    /* For the CPU profile; any may be NULL, and the functions are called in a signal handler.
     * Garbage is being collected while `collector` is on the C stack, or `is_collecting` says so.
     */
    const void *collector;
    bool (*is_collecting)(const ucontext_t *interrupted);
    /* Where frames cannot be read after a signal: has the interpreter call mt_cpu_resume as soon as
     * they can. False if it cannot be asked. */
    bool (*defer)(void);
} mt_frame_reader;

/* A text that ends at its length or at a NUL. It may be NULL. */
typedef struct {
    const char *start;
    size_t length;
} mt_chars;

typedef struct {
    mt_chars file, scope, function; /* the last two are joined by "::" */
    uint32_t line;
} mt_script_frame;

/* Adds the caller of the frames so far. False once no more are wanted. */
bool mt_walk_add(mt_script_walk *walk, const mt_script_frame *frame);

/* Counts a frame that the reader looks at. False when there have been too many, as in a cycle. */
bool mt_walk_goes_on(mt_script_walk *walk);

/* Whether the word there can be read without a fault. It costs a system call. */
bool mt_is_readable(uintptr_t address);

/* False for NULL, and after a signal for whatever would fault. */
bool mt_walk_can_read(mt_script_walk *walk, const void *start, size_t size);
#define MT_CAN_READ(walk, pointer) ((pointer) && mt_walk_can_read(walk, pointer, sizeof *(pointer)))

#endif
