/* Whose code a frame is, told from its paths alone, and which frame of a stack is to blame. */
#ifndef MEMTRACK_MODEL_PACKAGES_H
#define MEMTRACK_MODEL_PACKAGES_H

#include <stdbool.h>

#include <apr_tables.h>

/* Code of a lower rank allocates on behalf of code of a higher one. */
typedef enum {
    MT_PLATFORM_CODE,  /* the system's libraries, interpreters, standard libraries */
    MT_SERVER_CODE,    /* httpd, and the program that a backend runs */
    MT_FRAMEWORK_CODE, /* WordPress, Django, Rails, and modules that host an interpreter */
    MT_LIBRARY_CODE,   /* installed by a package manager */
    MT_OWN_CODE        /* the application, its plugins and themes, and httpd's modules */
} mt_code_rank;

typedef struct {
    const char *name; /* "shop-reports", "acme/orm", "mod_ssl.so"; NULL for the application */
    const char *kind; /* what a sentence calls it: "plugin", "theme", "module", "gem", "package" */
    mt_code_rank rank;
    bool is_host; /* the application's own script, which may work on behalf of a plugin */
} mt_package;

/* Where a frame's code lies. */
typedef struct {
    const char *binary;   /* NULL for a script */
    const char *source;   /* NULL for a binary without debug information */
    const char *function; /* may be NULL */
} mt_code_place;

/* Whether the file's name alone shows it to be a module of httpd. */
bool mt_is_named_as_module(const char *path);

/* Among `own_paths`, this comes before the file of a module that is named otherwise. */
#define MT_MODULE_MARK "+"

/* `own_paths` (const char *, or NULL) overrules the rank: a path says that all below it is the
 * operator's own, one after "!" that it is not, and the longest that fits wins. */
mt_package mt_package_of(const mt_code_place *place, const apr_array_header_t *own_paths,
                         apr_pool_t *pool);

/* The frame to blame in a stack of `depth` frames, innermost first, each with its mt_package_of:
 * the innermost of the highest rank, or the plugin that called it, among those that did more than
 * pass the request on. -1 for an empty stack. It may correct an entry of `packages` from the frame
 * that it calls. */
int mt_blame(const mt_code_place *places, mt_package *packages, int depth);

#endif
