#include "inspect/copy.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/process.h"
#include "inspect/scratch.h"
#include "probe/rebind.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

enum {
    NICENESS = 5,          /* with more, a busy server would keep the copy and its memory waiting */
    CHECK_MICROS = 100000, /* how often the copy looks whether its worker is still there */
    FREE_SPACE_MICROS = 500000, /* for asking malloc, whose lock a lost thread may hold */
    POLL_MICROS = 2000,
    WAITER_STACK_BYTES = 256 << 10
};

/* One at a time. */
static struct {
    mt_answer *answer;
    mt_answer_taker *take;
    pid_t worker, pid;
    int64_t deadline; /* on the monotonic clock */
} copy;

/* glibc's struct mallinfo2, which its headers have only since 2.33. */
typedef struct {
    size_t others[8], free_bytes, top_bytes;
} malloc_figures;

static malloc_figures (*ask_malloc)(void); /* NULL where malloc is not glibc's */

static void close_descriptors(void)
{
    struct rlimit files;
    if (syscall(SYS_close_range, 0, ~0U, 0) && !getrlimit(RLIMIT_NOFILE, &files)) {
        for (rlim_t file = 0; file < files.rlim_cur; file++) {
            close((int)file);
        }
    }
}

static void offer_to_oom_killer(void)
{
    static const char HIGHEST[] = "1000";
    int file = open("/proc/self/oom_score_adj", O_WRONLY);
    (void)!write(file, HIGHEST, sizeof HIGHEST - 1);
    close(file);
}

static void check_time(int number)
{
    if (getppid() != copy.worker || mt_clock_micros(CLOCK_MONOTONIC) > copy.deadline) {
        _exit(0);
    }
}

/* A fault whose signal is blocked ends the process without running the interpreter's handler. */
static void start_timer(void)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = check_time, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, CHECK_MICROS}, {0, CHECK_MICROS}}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm, NULL);
}

/* When a copy that has been stopped, and so cannot end itself, is killed. */
static int64_t kill_time(void)
{
    return copy.deadline + 2 * (int64_t)CHECK_MICROS;
}

/* By the kernel, since the worker may be gone by then. */
static void schedule_kill(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value.tv_sec = kill_time() / MT_MICROS_PER_SECOND + 1};
    int timer;
    if (!syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer)) {
        syscall(SYS_timer_settime, timer, TIMER_ABSTIME, &when, NULL);
    }
}

/* The walk calls extensions' own functions for the references and sizes of their objects. */
static void forbid_side_effects(void)
{
#define ALLOW(call)                                        \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(mmap),
        ALLOW(mremap),
        ALLOW(munmap),
        ALLOW(mprotect),
        ALLOW(madvise),
        ALLOW(brk),
        ALLOW(futex),
        ALLOW(clock_gettime),
        ALLOW(getppid),
        ALLOW(rt_sigreturn),
        ALLOW(exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)};
#undef ALLOW
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){MT_COUNT_OF(rules), rules});
}

static _Noreturn void run_copy(const mt_question *question)
{
    mt_thread.account = NULL;
    schedule_kill();
    close_descriptors();
    prctl(PR_SET_NAME, MT_COPY_NAME);
    offer_to_oom_killer();
    (void)!nice(NICENESS);
    mt_regions_read(copy.answer);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    start_timer();
    forbid_side_effects();

    (question->summarize ? question->summarize : mt_summarize_heap)(question, copy.answer);
    atomic_store(&copy.answer->is_complete, true);
    if (ask_malloc) {
        copy.deadline = mt_min(copy.deadline, mt_clock_micros(CLOCK_MONOTONIC) + FREE_SPACE_MICROS);
        copy.answer->heap.free_bytes = (int64_t)ask_malloc().free_bytes;
    }
    _exit(0);
}

/* The copy keeps its own time, unless it was stopped before it could set its timers. */
static int wait_for_copy(struct rusage *usage)
{
    int status = 0;
    for (int64_t polls = 1; !wait4(copy.pid, &status, (int)(__WCLONE | WNOHANG), usage); polls++) {
        if (mt_clock_micros(CLOCK_MONOTONIC) > kill_time()) {
            kill(copy.pid, SIGKILL);
            wait4(copy.pid, NULL, (int)__WCLONE, usage);
            return 0;
        }
        usleep((useconds_t)mt_min(polls * POLL_MICROS / 4 + POLL_MICROS, CHECK_MICROS));
    }
    return status;
}

static int64_t micros_of(struct timeval time)
{
    return (int64_t)time.tv_sec * MT_MICROS_PER_SECOND + time.tv_usec;
}

static void *await_answer(void *unused)
{
    struct rusage usage = {0};
    mt_answer *answer = copy.answer;
    mt_heap_note *heap = &answer->heap;
    int status = wait_for_copy(&usage);
    heap->cpu_micros = heap->pause_micros + micros_of(usage.ru_utime) + micros_of(usage.ru_stime);
    if (!atomic_load(&answer->is_complete)) {
        bool is_late = mt_clock_micros(CLOCK_MONOTONIC) > copy.deadline;
        heap->error = WIFSIGNALED(status) && !is_late ? WTERMSIG(status) : 0;
        heap->outcome = heap->error ? MT_COPY_CRASHED
                        : is_late   ? MT_COPY_TIMED_OUT
                                    : MT_NO_ROOM_FOR_COPY;
    }
    copy.take(answer);
    munmap(answer, sizeof *answer);
    return NULL;
}

void mt_copies_start(void)
{
    void *figures = dlsym(RTLD_DEFAULT, "mallinfo2");
    bool is_in_use = figures && mt_same_object(figures, mt_real_function("malloc"));
    *(void **)&ask_malloc = is_in_use ? figures : NULL;
}

/* No flags and no exit signal. The copy finds the ledger as it is between two changes. */
static pid_t clone_worker(const mt_question *question)
{
    int64_t start = mt_clock_micros(CLOCK_MONOTONIC);
    copy.worker = getpid();
    copy.deadline = start + mt_copy_time_limit(question->anon_bytes);
    pthread_mutex_lock(&mt_the_ledger.lock);
    pid_t pid = (pid_t)syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (pid == 0) {
        run_copy(question);
    }
    int error = errno;
    pthread_mutex_unlock(&mt_the_ledger.lock);
    madvise(copy.answer, sizeof *copy.answer, MADV_DONTFORK);
    copy.answer->heap.pause_micros = mt_clock_micros(CLOCK_MONOTONIC) - start;
    errno = error;
    return pid;
}

/* Returns 0, or an errno. */
static int start_waiter(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WAITER_STACK_BYTES);
    int error = pthread_create(&thread, &attributes, await_answer, NULL);
    pthread_attr_destroy(&attributes);
    if (error) {
        kill(copy.pid, SIGKILL);
        waitpid(copy.pid, NULL, (int)__WCLONE);
    }
    return error;
}

bool mt_copy_fits(int64_t anon_bytes)
{
    /* The copy's own memory, and the pages that the worker changes meanwhile. */
    enum { ROOM_PERCENT = 25 };
    int64_t free_bytes = mt_own_room().free_bytes;
    return free_bytes == MT_ABSENT || free_bytes > anon_bytes / 100 * ROOM_PERCENT;
}

bool mt_copy_start(const mt_question *question, mt_answer_taker *take, mt_heap_note *failure)
{
    *failure = (mt_heap_note){.outcome = MT_NO_ROOM_FOR_COPY, .anon_bytes = question->anon_bytes};
    copy.take = take;
    copy.answer =
        mmap(NULL, sizeof *copy.answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (copy.answer == MAP_FAILED) {
        return false;
    }
    copy.answer->heap.anon_bytes = question->anon_bytes;
    copy.answer->heap.free_bytes = MT_ABSENT;

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    copy.pid = clone_worker(question);
    failure->error = copy.pid < 0 ? errno : start_waiter();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure->error) {
        failure->outcome = failure->error == ENOMEM ? MT_NO_ROOM_FOR_COPY : MT_CLONE_REFUSED;
        munmap(copy.answer, sizeof *copy.answer);
    }
    return !failure->error;
}
