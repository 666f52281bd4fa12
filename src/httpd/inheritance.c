/* httpd announces no fork, so the call stack tells whose it is. That needs no rebinding, and so
 * works under any settings. */
#include "httpd/inheritance.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <ap_mpm.h>

#include "httpd/backends/socket.h"
#include "httpd/child.h"
#include "httpd/logs.h"
#include "httpd/messages.h"
#include "httpd/parent.h"
#include "httpd/state.h"

typedef enum {
    LEFT_ALONE, /* about to exec, which closes our files; or of unknown origin */
    COLLECTOR,
    CHILD,
    OTHER_DAEMON
} fork_kind;

static pid_t parent, collector;
static fork_kind next_fork;

/* The start of the library or program that holds an address, or NULL. */
static const void *object_of(const void *address)
{
    Dl_info info;
    return dladdr(address, &info) ? info.dli_fbase : NULL;
}

static const void *mpm_object(void)
{
    const apr_array_header_t *hooks = ap_hook_get_mpm();
    return hooks && hooks->nelts ? object_of(APR_ARRAY_IDX(hooks, 0, ap_LINK_mpm_t).pFunc) : NULL;
}

static bool is_module(const void *object)
{
    const module *each = ap_top_module;
    while (each && object_of(each) != object) {
        each = each->next;
    }
    return each != NULL;
}

typedef struct {
    bool has_left_handler;
    fork_kind found;
} search;

/* Stops at the innermost frame that shows who is forking: one of APR's two ways to fork, or a
 * module's code. */
static _Unwind_Reason_Code look_at_frame(struct _Unwind_Context *frame, void *data)
{
    search *self = data;
    Dl_info info;
    if (!dladdr((const char *)_Unwind_GetIP(frame) - 1, &info)) {
        return _URC_NO_REASON;
    }
    const void *object = info.dli_fbase;
    const char *function = info.dli_sname ? info.dli_sname : "";
    bool is_ours = object == object_of(&memtrack_module);
    self->has_left_handler |= !is_ours;
    if (!self->has_left_handler || object == object_of(gnu_get_libc_version())) {
        return _URC_NO_REASON;
    }
    if (!strcmp(function, "apr_proc_create")) {
        self->found = LEFT_ALONE; /* a log's program needs its pipe */
    }
    else if (is_ours) {
        self->found = COLLECTOR;
    }
    else if (object == mpm_object()) {
        self->found = CHILD;
    }
    else if (!strcmp(function, "apr_proc_fork") || is_module(object)) {
        self->found = OTHER_DAEMON;
    }
    else {
        return _URC_NO_REASON;
    }
    return _URC_END_OF_STACK;
}

static void before_fork(void)
{
    pid_t pid = getpid();
    search state = {.found = pid == collector ? OTHER_DAEMON : LEFT_ALONE};
    if (pid == parent) {
        _Unwind_Backtrace(look_at_frame, &state);
    }
    /* Under httpd -X the parent is a child too, and its fork may go on with the request. */
    bool is_from_request = pid == parent && mt_self.slot && state.found == OTHER_DAEMON;
    next_fork = is_from_request ? LEFT_ALONE : state.found;
}

static void after_fork(void)
{
    int error = errno;
    parent = 0;
    collector = next_fork == COLLECTOR ? getpid() : 0;
    if (next_fork == CHILD || next_fork == OTHER_DAEMON) {
        mt_logs_close();
        mt_agents_socket_close();
    }
    if (next_fork == OTHER_DAEMON) {
        mt_state_close();
        close(mt_doorbell());
        mt_parent_disown();
    }
    errno = error;
}

/* The handlers cannot be taken back, but this code is never unmapped. */
int mt_inheritance_watch(apr_pool_t *pconf, apr_pool_t *plog, apr_pool_t *ptemp, server_rec *s)
{
    static bool has_handlers;
    has_handlers = has_handlers || !pthread_atfork(before_fork, NULL, after_fork);
    parent = getpid();
    return OK;
}
