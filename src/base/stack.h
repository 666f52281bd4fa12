/* A call stack of C frames and scripts' frames. It holds no pointers, so it can be copied into
 * shared memory or a datagram. One that comes from there is used only after mt_stack_is_sound. */
#ifndef MEMTRACK_BASE_STACK_H
#define MEMTRACK_BASE_STACK_H

#include "base/numbers.h"

enum {
    MT_STACK_DEPTH = 96, /* httpd's own frames take about 15; outer ones beyond this are lost */
    MT_STACK_TEXT_SIZE = 6144,   /* and so are those whose names find no room */
    MT_LONGEST_FRAME_TEXT = 440, /* of a longer path, the end stays */
    MT_BUILD_ID_SIZE = 32
};

/* `file` and `name` are offsets into the stack's `texts`; 0 is the empty string. */
typedef struct {
    uint32_t place; /* the offset of the call in the binary's file, or the script's line */
    uint16_t file;  /* the path of the binary or the script */
    uint16_t name;  /* the binary's build-id in hexadecimal, or the script's function */
    uint32_t is_script;
} mt_stack_frame;

typedef struct {
    uint16_t depth, text_size;
    mt_stack_frame frames[MT_STACK_DEPTH]; /* innermost first */
    char texts[MT_STACK_TEXT_SIZE];        /* last, so that the part not in use need not be sent */
} mt_stack;

/* None of these allocates or takes a lock. */

void mt_stack_empty(mt_stack *stack);

/* Copies a text, which need not be terminated, and returns its offset; or -1 without room. */
int mt_stack_add_text(mt_stack *stack, const char *text, size_t length);

/* Adds the caller of the frames so far, given the offsets of its texts. False without room for it
 * or them. */
bool mt_stack_add_frame(mt_stack *stack, bool is_script, int file, int name, uint32_t place);

/* Whether a frame in this file is better left out. Once a stack is crowded it takes only the
 * innermost frame of each further file, so that recursion in a library cannot hide its caller. */
bool mt_stack_can_spare(const mt_stack *stack, int file);

/* The bytes at its start that are in use. */
static inline size_t mt_stack_size(const mt_stack *stack)
{
    return offsetof(mt_stack, texts) + stack->text_size;
}

/* Validates `size` untrusted bytes: true if they are a stack whose texts all lie within them. */
bool mt_stack_is_sound(const mt_stack *stack, size_t size);

#endif
