#include "base/stack.h"

#include <string.h>

#define ELLIPSIS "..."

void mt_stack_empty(mt_stack *stack)
{
    stack->depth = 0;
    stack->text_size = 1;
    *stack->texts = '\0';
}

static bool is_text(const mt_stack *stack, int place, const char *text, size_t length)
{
    return place + length < stack->text_size && !stack->texts[place + length] &&
           !memcmp(stack->texts + place, text, length);
}

/* Most frames of a stack share a few files, and their build-ids. */
static int find_text(const mt_stack *stack, const char *text, size_t length)
{
    for (int i = stack->depth - 1; i >= 0; i--) {
        const mt_stack_frame *frame = &stack->frames[i];
        if (is_text(stack, frame->file, text, length)) {
            return frame->file;
        }
        if (is_text(stack, frame->name, text, length)) {
            return frame->name;
        }
    }
    return 0;
}

int mt_stack_add_text(mt_stack *stack, const char *text, size_t length)
{
    length = text ? strnlen(text, length) : 0;
    int place = length ? find_text(stack, text, length) : 0;
    if (place || !length) {
        return place;
    }
    size_t size = (size_t)mt_min((int64_t)length, MT_LONGEST_FRAME_TEXT);
    if (stack->text_size + size >= MT_STACK_TEXT_SIZE) {
        return -1;
    }
    place = stack->text_size;
    *(char *)mempcpy(stack->texts + place, text + length - size, size) = '\0';
    if (size < length) {
        memcpy(stack->texts + place, ELLIPSIS, sizeof ELLIPSIS - 1);
    }
    stack->text_size += size + 1;
    return place;
}

bool mt_stack_add_frame(mt_stack *stack, bool is_script, int file, int name, uint32_t place)
{
    if (file < 0 || name < 0 || stack->depth == MT_STACK_DEPTH) {
        return false;
    }
    stack->frames[stack->depth++] =
        (mt_stack_frame){place, (uint16_t)file, (uint16_t)name, is_script};
    return true;
}

bool mt_stack_can_spare(const mt_stack *stack, int file)
{
    bool is_crowded =
        stack->depth >= MT_STACK_DEPTH * 2 / 3 || stack->text_size >= MT_STACK_TEXT_SIZE / 2;
    for (int i = 0; is_crowded && i < stack->depth; i++) {
        if (stack->frames[i].file == file) {
            return true;
        }
    }
    return false;
}

bool mt_stack_is_sound(const mt_stack *stack, size_t size)
{
    if (size <= offsetof(mt_stack, texts) || size > sizeof *stack || mt_stack_size(stack) > size ||
        !stack->text_size || stack->texts[stack->text_size - 1] || stack->depth > MT_STACK_DEPTH) {
        return false;
    }
    for (int i = 0; i < stack->depth; i++) {
        if (stack->frames[i].file >= stack->text_size ||
            stack->frames[i].name >= stack->text_size) {
            return false;
        }
    }
    return true;
}
