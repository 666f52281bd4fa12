#include "probe/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "account/account.h"
#include "probe/programs.h"
#include "probe/rebind.h"

enum { SHELL_NOT_RUN = 127 };

static struct {
    int (*system)(const char *);
    FILE *(*popen)(const char *, const char *);
    int (*pclose)(FILE *);
} real;

/* system, as POSIX defines it. The caller ignores the keyboard's two signals while any of its
 * threads waits for a command. */

static const int KEYBOARD_SIGNALS[] = {SIGINT, SIGQUIT};

static struct {
    pthread_mutex_t lock;
    int count;
    struct sigaction saved[MT_COUNT_OF(KEYBOARD_SIGNALS)];
} waiting = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* `for_command` gets the signals that were not ignored before. */
static void ignore_keyboard(sigset_t *for_command)
{
    sigemptyset(for_command);
    pthread_mutex_lock(&waiting.lock);
    for (size_t i = 0; i < MT_COUNT_OF(KEYBOARD_SIGNALS); i++) {
        if (!waiting.count) {
            sigaction(KEYBOARD_SIGNALS[i], &(struct sigaction){.sa_handler = SIG_IGN},
                      &waiting.saved[i]);
        }
        if (waiting.saved[i].sa_handler != SIG_IGN) {
            sigaddset(for_command, KEYBOARD_SIGNALS[i]);
        }
    }
    waiting.count++;
    pthread_mutex_unlock(&waiting.lock);
}

static void heed_keyboard(void)
{
    pthread_mutex_lock(&waiting.lock);
    waiting.count--;
    for (size_t i = 0; i < MT_COUNT_OF(KEYBOARD_SIGNALS) && !waiting.count; i++) {
        sigaction(KEYBOARD_SIGNALS[i], &waiting.saved[i], NULL);
    }
    pthread_mutex_unlock(&waiting.lock);
}

/* Returns 0, or an errno. */
static int spawn_shell(pid_t *pid, const char *command, const sigset_t *mask,
                       const sigset_t *defaults)
{
    char *arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setsigdefault(&attributes, defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int error = posix_spawn(pid, _PATH_BSHELL, NULL, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static void cancel_command(void *pid)
{
    kill(*(pid_t *)pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(*(pid_t *)pid, NULL, 0));
    heed_keyboard();
}

/* Returns its status, or -1. */
static int wait_for_command(pid_t pid)
{
    int status = -1;
    struct rusage usage;
    pthread_cleanup_push(cancel_command, &pid);
    if (TEMP_FAILURE_RETRY(wait4(pid, &status, 0, &usage)) == pid) {
        mt_program_ended(&usage);
    }
    pthread_cleanup_pop(false);
    return status;
}

static int wrap_system(const char *command)
{
    /* Before glibc 2.38, the shell takes a command that starts with a sign for its own options. */
    if (!command || *command == '-' || *command == '+' || mt_is_forked()) {
        return real.system(command);
    }
    sigset_t defaults, child_ended, mask;
    ignore_keyboard(&defaults);
    sigemptyset(&child_ended);
    sigaddset(&child_ended, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &child_ended, &mask);
    mt_program_spawning();
    pid_t pid;
    int error = spawn_shell(&pid, command, &mask, &defaults);
    int status = error ? W_EXITCODE(SHELL_NOT_RUN, 0) : wait_for_command(pid);
    error = error ? error : errno;
    heed_keyboard();
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return status;
}

/* popen and pclose remain libc's. The figures are read just before pclose reaps the command. */

static FILE *wrap_popen(const char *command, const char *mode)
{
    mt_program_spawning();
    return real.popen(command, mode);
}

/* glibc keeps the pid after the stream and its table of functions. 0 unless that is a child. */
static pid_t command_of(FILE *stream)
{
    pid_t pid = *(const pid_t *)((const char *)(stream + 1) + sizeof(void *));
    siginfo_t ignored;
    return pid > 0 && !waitid(P_PID, (id_t)pid, &ignored, WEXITED | WNOHANG | WNOWAIT) ? pid : 0;
}

/* A command may run until its pipe is closed. The descriptor stays taken, for pclose to close. */
static bool close_pipe(FILE *stream)
{
    int stand_in = eventfd(0, EFD_CLOEXEC);
    if (stand_in < 0) {
        return false;
    }
    bool is_closed = dup3(stand_in, fileno(stream), O_CLOEXEC) >= 0;
    close(stand_in);
    return is_closed;
}

static int wrap_pclose(FILE *stream)
{
    int saved = errno;
    pid_t pid = mt_thread.account ? command_of(stream) : 0;
    bool is_written = !pid || !__fpending(stream) || !fflush(stream);
    saved = is_written ? saved : errno;
    siginfo_t ignored;
    struct rusage usage;
    if (pid && !__fpending(stream) && close_pipe(stream) &&
        !TEMP_FAILURE_RETRY(syscall(SYS_waitid, P_PID, pid, &ignored, WEXITED | WNOWAIT, &usage))) {
        mt_program_ended(&usage);
    }
    errno = saved;
    int status = real.pclose(stream);
    return status || is_written ? status : EOF;
}

const char *mt_shell_bind(void)
{
    static const mt_binding functions[] = {{"system", wrap_system, &real.system, MT_FROM_ANY},
                                           {"popen", wrap_popen, &real.popen, MT_FROM_ANY},
                                           {"pclose", wrap_pclose, &real.pclose, MT_FROM_ANY}};
    return mt_rebind_add(functions, MT_COUNT_OF(functions));
}
