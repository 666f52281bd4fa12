/* PHP scripts through which an application serves many kinds of request, and how their URLs tell
 * those apart. Another application is one more row in front_controllers.c. */
#ifndef MEMTRACK_MODEL_FRONT_CONTROLLERS_H
#define MEMTRACK_MODEL_FRONT_CONTROLLERS_H

typedef struct {
    const char *script; /* the file's name, after a slash */
    const char *marker; /* a file beside it that identifies the application, or NULL */
    const char *action; /* the parameter that names the action to run */

    /* For a wiki, or else NULL. */
    const char *title;                   /* the parameter that names a page, unless the path does */
    const char *const *special_prefixes; /* of special pages' titles; ended by NULL */
} mt_front_controller;

/* The row for a script's file name, which may be mod_proxy's URL for it and have a path after it.
 * NULL if there is none. A process looks for a script's marker once. From any thread. */
const mt_front_controller *mt_front_controller_of(const char *file);

#endif
