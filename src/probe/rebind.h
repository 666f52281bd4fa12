/* Points the calls that objects make to chosen functions at wrappers. The slots of those that are
 * loaded are rewritten, and the loader hands the wrappers to any that come later. Only ever in a
 * worker: httpd's parent would crash at the next unload. */
#ifndef MEMTRACK_PROBE_REBIND_H
#define MEMTRACK_PROBE_REBIND_H

#include "base/numbers.h"

/* One function can mean different things from different callers. */
typedef enum {
    MT_FROM_ORDINARY = 1,
    MT_FROM_APR = 2,       /* its blocks are pool memory, which is counted in the pools */
    MT_FROM_ALLOCATOR = 4, /* a malloc other than libc's: its mappings are the heap */
    MT_FROM_SCRIPTS = 8,   /* its mappings are the interpreter's own heap */
    MT_FROM_ANY = 15
} mt_callers;

typedef struct {
    const char *name;
    void *wrapper;
    void *real; /* points to the wrapper's pointer to the real function */
    unsigned callers;
} mt_binding;

/* Looks the functions up and remembers them for mt_rebind_apply. The rows must outlive the process.
 * Returns the name of a function that cannot be wrapped, having added none, or NULL. */
const char *mt_rebind_add(const mt_binding *added, size_t count);

/* What a call to `name` reaches in the end, past any stub or wrapper. NULL if nothing. */
void *mt_real_function(const char *name);

/* The object that holds `function` is a caller of that kind. */
void mt_rebind_set_caller(const void *function, mt_callers kind);

/* Whether the object that holds `function` calls it through a slot, as it does its imports. */
bool mt_has_own_slot(const void *function, const char *name);

/* Whether two functions are in one object. */
bool mt_same_object(const void *one, const void *other);

/* Puts the bindings in force. It takes the loader's locks, so it is for a worker's start only.
 * Returns NULL, or the reason why it failed; the text lasts until the next call. */
const char *mt_rebind_apply(void);

/* Gives every caller the real functions back, and forgets the bindings. */
void mt_rebind_undo(void);

#endif
