/* A new process inherits its peak: the worker's size if it was forked, and the largest that the
 * worker has ever been if it was spawned. Only a figure clearly above that is the program's own. */
#include "probe/programs.h"

#include <errno.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "account/apply_policy.h"
#include "base/process.h"
#include "probe/rebind.h"

/* What a process touches before it executes its program, and the lag of the kernel's counters. */
static const int64_t INHERITED_MARGIN_BYTES = 2 * MT_MIB;

typedef int spawner(pid_t *, const char *, const posix_spawn_file_actions_t *,
                    const posix_spawnattr_t *, char *const[], char *const[]);

static struct {
    pid_t (*fork)(void);
    spawner *spawn, *spawn_on_path;
    pid_t (*wait4)(pid_t, int *, int, struct rusage *);
    int (*waitid)(idtype_t, id_t, siginfo_t *, int);
    void *vfork, *wait, *wait3, *waitpid;
} real;

void mt_program_spawning(void)
{
    if (mt_thread.account) {
        mt_thread.account->meter.programs.has_spawned = true;
    }
}

/* A request that has started nothing is reaping another's process. */
static bool has_started_one(void)
{
    const mt_account *account = mt_thread.account;
    return account && (account->meter.programs.has_spawned || account->meter.programs.forked_bytes);
}

/* Returns its size if that is surely its own, and else 0. This is safe in a signal handler. */
static int64_t note_peak(const struct rusage *usage)
{
    if (!has_started_one()) {
        return 0;
    }
    mt_programs *programs = &mt_thread.account->meter.programs;
    int64_t inherited = programs->forked_bytes, bytes = usage->ru_maxrss * MT_KIB;
    struct rusage own;
    if (programs->has_spawned && !getrusage(RUSAGE_SELF, &own)) {
        inherited = mt_max(inherited, own.ru_maxrss * MT_KIB);
    }
    bytes = bytes > inherited + INHERITED_MARGIN_BYTES ? bytes : 0;
    programs->peak_bytes = mt_max(programs->peak_bytes, bytes);
    return bytes;
}

void mt_program_ended(const struct rusage *usage)
{
    int64_t bytes = note_peak(usage);
    if (bytes) {
        mt_policy_on_program(mt_thread.account, bytes);
    }
}

static void note_pid(pid_t pid)
{
    if (mt_thread.account) {
        mt_programs *programs = &mt_thread.account->meter.programs;
        programs->latest = (programs->latest + 1) % MT_COUNT_OF(programs->pids);
        programs->pids[programs->latest] = pid;
    }
}

static bool has_noted(pid_t pid)
{
    const mt_account *account = mt_thread.account;
    bool is_own = false;
    for (size_t i = 0; account && i < MT_COUNT_OF(account->meter.programs.pids); i++) {
        is_own |= account->meter.programs.pids[i] == pid;
    }
    return is_own;
}

/* A wait for any process can end an earlier request's.
 *
 * Asking for any process without waiting is how a SIGCHLD handler reaps. There an interpreter may
 * be in any state, and its line is whichever was interrupted, so no stack is taken. */
static void reaped(pid_t pid, const struct rusage *usage, bool is_any, int options)
{
    if (is_any && !has_noted(pid)) {
        return;
    }
    if (is_any && options & WNOHANG) {
        note_peak(usage);
    }
    else {
        mt_program_ended(usage);
    }
}

static void note_own_size(mt_programs *programs)
{
    int saved = errno;
    int64_t bytes = mt_process_own_size().rss_bytes;
    programs->forked_bytes = mt_max(programs->forked_bytes, bytes);
    programs->has_spawned |= bytes == MT_ABSENT; /* the worker's peak bounds its size */
    errno = saved;
}

/* Another thread may change the size at any time, so it is read on both sides. */
static pid_t wrap_fork(void)
{
    mt_account *account = mt_is_forked() ? NULL : mt_thread.account;
    if (account) {
        note_own_size(&account->meter.programs);
    }
    pid_t pid = real.fork();
    if (account && pid > 0) {
        note_pid(pid);
        note_own_size(&account->meter.programs);
    }
    return pid;
}

/* vfork returns twice on one stack, so its wrapper cannot have a frame: it jumps there. */
void wrap_vfork(void) __asm__("mt_wrap_vfork") __attribute__((visibility("hidden")));

__attribute__((used)) void *mt_before_vfork(void)
{
    mt_program_spawning();
    return real.vfork;
}

#if defined(__x86_64__)
#define JUMP_TO_VFORK "endbr64; push %rax; call mt_before_vfork; pop %rcx; jmp *%rax"
#elif defined(__aarch64__)
#define JUMP_TO_VFORK                                         \
    "hint 34; stp x29, x30, [sp, -16]!; bl mt_before_vfork; " \
    "ldp x29, x30, [sp], 16; mov x16, x0; br x16"
#else
#define JUMP_TO_VFORK "nop" /* nothing is rebound here */
#endif
__asm__(".pushsection .text; .balign 16; .globl mt_wrap_vfork; .hidden mt_wrap_vfork\n"
        "mt_wrap_vfork: " JUMP_TO_VFORK "\n.popsection");

static int spawned(int error, const pid_t *pid)
{
    if (!error && pid) {
        note_pid(*pid);
    }
    return error;
}

static int wrap_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                      const posix_spawnattr_t *attributes, char *const arguments[],
                      char *const environment[])
{
    mt_program_spawning();
    return spawned(real.spawn(pid, path, actions, attributes, arguments, environment), pid);
}

static int wrap_spawn_on_path(pid_t *pid, const char *name,
                              const posix_spawn_file_actions_t *actions,
                              const posix_spawnattr_t *attributes, char *const arguments[],
                              char *const environment[])
{
    mt_program_spawning();
    return spawned(real.spawn_on_path(pid, name, actions, attributes, arguments, environment), pid);
}

/* In libc too, the other three are this one with fewer arguments. */
static pid_t wrap_wait4(pid_t wanted, int *status, int options, struct rusage *usage)
{
    struct rusage own_usage;
    usage = usage ? usage : &own_usage;
    pid_t pid = real.wait4(wanted, status, options, usage);
    if (pid > 0) {
        reaped(pid, usage, wanted <= 0, options);
    }
    return pid;
}

static pid_t wrap_wait3(int *status, int options, struct rusage *usage)
{
    return wrap_wait4(-1, status, options, usage);
}

static pid_t wrap_waitpid(pid_t wanted, int *status, int options)
{
    return wrap_wait4(wanted, status, options, NULL);
}

static pid_t wrap_wait(int *status)
{
    return wrap_wait4(-1, status, 0, NULL);
}

/* The system call has a place for the figures, which libc's function lacks. */
static int wrap_waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    if (!has_started_one()) {
        return real.waitid(type, id, info, options);
    }
    struct rusage usage = {0};
    int result = (int)syscall(SYS_waitid, type, id, info, options, &usage);
    if (!result && info) {
        reaped(info->si_pid, &usage, type != P_PID, options);
    }
    return result;
}

const char *mt_programs_bind(void)
{
    static const mt_binding functions[] = {
        {"fork", wrap_fork, &real.fork, MT_FROM_ANY},
        {"vfork", wrap_vfork, &real.vfork, MT_FROM_ANY},
        {"posix_spawn", wrap_spawn, &real.spawn, MT_FROM_ANY},
        {"posix_spawnp", wrap_spawn_on_path, &real.spawn_on_path, MT_FROM_ANY},
        {"wait4", wrap_wait4, &real.wait4, MT_FROM_ANY},
        {"wait3", wrap_wait3, &real.wait3, MT_FROM_ANY},
        {"waitpid", wrap_waitpid, &real.waitpid, MT_FROM_ANY},
        {"wait", wrap_wait, &real.wait, MT_FROM_ANY},
        {"waitid", wrap_waitid, &real.waitid, MT_FROM_ANY}};
    return mt_rebind_add(functions, MT_COUNT_OF(functions));
}
