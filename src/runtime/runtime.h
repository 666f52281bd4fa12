/* What the core knows of a language. A new one is a file that defines one of these, and a line in
 * runtimes.c.
 *
 * Nothing links against an interpreter: its functions are looked up by name. Layouts that come from
 * its headers hold only for the version that those describe. */
#ifndef MEMTRACK_RUNTIME_RUNTIME_H
#define MEMTRACK_RUNTIME_RUNTIME_H

#include <dlfcn.h>

#include "account/account.h"
#include "probe/scripts.h"

/* What an interpreter counts of one request. MT_ABSENT where it does not. */
typedef struct {
    int64_t gc_runs, gc_micros, objects;
    int64_t overlap_mark; /* private to the runtime: shows whether another request overlapped */
} mt_script_figures;

/* Any function may be NULL. All are called only where the interpreter is loaded. */
typedef struct {
    const char *name;
    const char *symbol;  /* by which it is known to be loaded */
    const char *version; /* of its headers, or those that it knows; NULL if it knows none */

    /* Before all else. Returns NULL, or why what this interpreter allocates would be charged to the
     * wrong requests, or to none. The heap is then not measured. */
    const char *(*obstacle)(void);

    /* Once in each worker, while it has one thread. `bind` comes before mt_rebind_apply. `start`
     * comes after it, and returns false if the interpreter is not the version of the headers. */
    void (*bind)(void);
    bool (*start)(void);

    /* Inside the wrapper: a block of malloc's has entered the ledger with this weight. */
    void (*sampled)(const void *block, int64_t weight);

    /* The rest are described in runtimes.h. */
    void (*follow)(void);
    void (*begin)(mt_script_figures *figures);
    void (*end)(mt_script_figures *figures);
    int64_t (*cached_bytes)(void);
} mt_runtime;

/* Sets the member of `table` that has the symbol's name, and says whether it is there. */
#define MT_FIND(table, symbol) ((*(void **)&(table).symbol = dlsym(RTLD_DEFAULT, #symbol)) != NULL)

/* A member for MT_FIND, of the type that the interpreter's header declares. */
#define MT_POINTER_TO(symbol) __typeof__(symbol) *symbol /* NOLINT(bugprone-macro-parentheses) */

#define MT_QUOTE(text) #text
#define MT_VERSION(major, minor) MT_QUOTE(major) "." MT_QUOTE(minor)

extern const mt_runtime mt_php, mt_python, mt_perl, mt_lua, mt_ruby;

#endif
