/* Points the calls that loaded objects make to chosen functions at wrappers, by rewriting their
 * relocated slots. Only ever in a child: the parent would crash at the next unload. */
#ifndef MEMTRACK_PROBE_REBIND_H
#define MEMTRACK_PROBE_REBIND_H

#include "base/numbers.h"

/* One function can mean different things from different callers. */
typedef enum {
    MT_FROM_ORDINARY = 1,
    MT_FROM_APR = 2,       /* its blocks are pool memory, which is counted in the pools */
    MT_FROM_ALLOCATOR = 4, /* a malloc other than libc's: its mappings are the heap */
    MT_FROM_PHP = 8,       /* its mappings are the interpreter's own heap */
    MT_FROM_ANY = 15
} mt_callers;

typedef struct {
    const char *name;
    void *wrapper;
    void *real; /* the address of the pointer through which the wrapper calls on */
    unsigned callers;
} mt_binding;

/* Looks the functions up and remembers them for mt_rebind. The rows must outlive the process.
 * Returns the name of a function that cannot be wrapped, having added none, or NULL. */
const char *mt_rebind_add(const mt_binding *added, size_t count);

/* The object that holds `function` is a caller of that kind. */
void mt_rebind_set_caller(const void *function, mt_callers kind);

/* Whether the object that holds `function` calls it through a slot, as it does its imports. */
bool mt_has_own_slot(const void *function, const char *name);

/* Whether two functions are in one object. */
bool mt_same_object(const void *one, const void *other);

/* The first call needs a process with one thread. Later ones, from any thread, cover the objects
 * loaded since and cost little if there are none. Returns 0, ENOTSUP on another CPU, or
 * mprotect's error. */
int mt_rebind(void);

#endif
