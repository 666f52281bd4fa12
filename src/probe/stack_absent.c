/* For a libc without _dl_find_object. There a stack cannot be taken without the loader's lock. */
#include "probe/stack.h"

void mt_stacks_start(void)
{
}

void mt_stacks_add_reader(const mt_frame_reader *reader)
{
}

void mt_stack_take(mt_stack *stack)
{
    mt_stack_empty(stack);
}

void mt_stack_take_interrupted(mt_stack *stack, const ucontext_t *interrupted)
{
    mt_stack_empty(stack);
}
