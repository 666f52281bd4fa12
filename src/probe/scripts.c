#include "probe/scripts.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MOST_VISITS = 2000, /* twice Python's limit on recursion */
    LONGEST_NAME = 100, /* of a scope or a function */
    SMALLEST_PAGE_BYTES = 4096
};

bool mt_walk_goes_on(mt_script_walk *walk)
{
    return walk->visits++ < MOST_VISITS;
}

/* rt_sigprocmask reads the mask before it checks `how`. With an invalid `how` it changes nothing,
 * and fails with EFAULT if the address is unreadable, or else with EINVAL. */
bool mt_is_readable(uintptr_t address)
{
    enum { INVALID_HOW = -1, MASK_BYTES = _NSIG / CHAR_BIT };
    return syscall(SYS_rt_sigprocmask, INVALID_HOW, address, NULL, MASK_BYTES) && errno == EINVAL;
}

bool mt_walk_can_read(mt_script_walk *walk, const void *start, size_t size)
{
    if (!start || !walk->interrupted) {
        return start != NULL;
    }
    uintptr_t first = (uintptr_t)start / SMALLEST_PAGE_BYTES;
    uintptr_t last = ((uintptr_t)start + (size ? size - 1 : 0)) / SMALLEST_PAGE_BYTES;
    for (uintptr_t page = first; page && page <= last; page++) {
        uintptr_t *known = &walk->readable_pages[page % MT_COUNT_OF(walk->readable_pages)];
        if (*known != page && !mt_is_readable(page * SMALLEST_PAGE_BYTES)) {
            return false;
        }
        *known = page;
    }
    return first && first <= last;
}

/* The length of as much as can be read, up to `most`. */
static size_t length_of(mt_script_walk *walk, mt_chars text, size_t most)
{
    size_t length = 0, limit = text.length < most ? text.length : most;
    while (length < limit && mt_walk_can_read(walk, text.start + length, 1)) {
        size_t in_page =
            SMALLEST_PAGE_BYTES - (uintptr_t)(text.start + length) % SMALLEST_PAGE_BYTES;
        size_t step = limit - length < in_page ? limit - length : in_page;
        size_t found = strnlen(text.start + length, step);
        length += found;
        if (found < step) {
            break;
        }
    }
    return length;
}

static char *append(mt_script_walk *walk, char *end, mt_chars text)
{
    size_t length = text.start ? length_of(walk, text, LONGEST_NAME) : 0;
    return length ? mempcpy(end, text.start, length) : end;
}

bool mt_walk_add(mt_script_walk *walk, const mt_script_frame *frame)
{
    static const mt_chars SEPARATOR = {"::", 2};
    mt_stack *stack = walk->stack;
    size_t length = frame->file.start ? length_of(walk, frame->file, PATH_MAX) : 0;
    int file = mt_stack_add_text(stack, frame->file.start, length);
    if (!file || (file > 0 && mt_stack_can_spare(stack, file))) {
        return true;
    }
    char name[2 * LONGEST_NAME + sizeof "::"];
    char *end = append(walk, name, frame->scope);
    end = append(walk, end > name ? append(walk, end, SEPARATOR) : end, frame->function);
    int function = mt_stack_add_text(stack, name, (size_t)(end - name));
    return mt_stack_add_frame(stack, true, file, function, frame->line);
}
