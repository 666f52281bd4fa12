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

void mt_c_stack_take(mt_c_stack *calls, bool is_interrupted)
{
    *calls = (mt_c_stack){0};
}

void mt_stack_complete(mt_stack *stack, const mt_c_stack *calls, const ucontext_t *interrupted)
{
    mt_stack_empty(stack);
}
