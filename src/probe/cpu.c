#include "probe/cpu.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "account/calls.h"
#include "account/aggregates.h"
#include "account/side_stack.h"
#include "probe/stack.h"

/* A timer runs on between requests, so that short ones are sampled too. It stops after this many
 * samples in a row that nobody wanted. */
enum { MOST_IDLE_TICKS = 100 };

/* Hardly any program uses it, and by default it is ignored: a script that resets every handler in
 * mid-request would be killed by any other. */
enum { TICK_SIGNAL = SIGURG };

/* One thread's. mt_enter keeps the thread and its signal handler from using it at once. */
typedef struct {
    timer_t timer;
    bool is_running;
    int idle_ticks;

    /* A sample that waits for its interpreter. Later ones join it. */
    const mt_account *waiting_account;
    int64_t waiting_ticks[2]; /* by whether it was collecting garbage */
    mt_c_stack calls;
} sampler;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t own_sampler;
static bool has_key;

static void set_timer(sampler *self, bool runs)
{
    const long nanos = runs ? MT_CPU_INTERVAL_MICROS * 1000L : 0;
    /* The first tick comes after half an interval, so that a thread's time is rounded to the
     * nearest tick and not down. */
    struct itimerspec times = {.it_interval = {.tv_nsec = nanos},
                               .it_value = {.tv_nsec = nanos / 2}};
    self->is_running = !timer_settime(self->timer, 0, &times, NULL) && runs;
}

static void add_ticks(mt_account *account, const mt_stack *stack, bool is_gc, int64_t ticks)
{
    if (!ticks) {
        return;
    }
    pthread_mutex_lock(&mt_the_ledger.lock);
    if (!account->capture.cpu_times) {
        mt_calls_make_room();
    }
    mt_origin origin = {mt_calls_store(stack, MT_FOR_PROFILES),
                        .kind = is_gc ? MT_CPU_IN_GC : MT_CPU_IN_CODE};
    mt_aggregate *time = mt_aggregate_for(&account->capture.cpu_times, &origin);
    if (time) {
        time->weight += ticks * MT_CPU_INTERVAL_MICROS;
    }
    pthread_mutex_unlock(&mt_the_ledger.lock);
}

static void finish_sample(sampler *self, mt_account *account, const ucontext_t *interrupted)
{
    mt_stack stack;
    mt_stack_complete(&stack, &self->calls, interrupted);
    add_ticks(account, &stack, false, self->waiting_ticks[false]);
    add_ticks(account, &stack, true, self->waiting_ticks[true]);
    self->waiting_account = NULL;
}

typedef struct {
    sampler *self;
    int64_t ticks;
    const ucontext_t *interrupted;
} tick;

static void take_sample(void *argument)
{
    const tick *now = argument;
    sampler *self = now->self;
    mt_account *account = mt_thread.account;
    const ucontext_t *interrupted = now->interrupted;
    if (self->waiting_account != account) {
        self->waiting_account = account;
        self->waiting_ticks[false] = self->waiting_ticks[true] = 0;
        mt_c_stack_take(&self->calls, true);
    }
    const mt_frame_reader *reader = self->calls.reader;
    bool is_gc = self->calls.is_in_collector ||
                 (reader && reader->is_collecting && reader->is_collecting(interrupted));
    self->waiting_ticks[is_gc] += now->ticks;
    if (!reader || !reader->defer || !reader->defer()) {
        finish_sample(self, account, interrupted);
    }
}

/* Holding the ledger's lock here is safe: mt_enter refuses if this thread may have it already, and
 * whoever else has it waits for nothing. */
static void handle_signal(int number, siginfo_t *info, void *interrupted)
{
    sampler *self = info->si_code == SI_TIMER ? pthread_getspecific(own_sampler) : NULL;
    if (!self || !mt_enter()) {
        return;
    }
    int saved = errno;
    mt_account *account = mt_thread.account;
    if (account && account->capture.is_timed && account->orders.profile.cpu_reasons) {
        mt_on_side_stack(take_sample, &(tick){self, 1 + (int64_t)info->si_overrun, interrupted});
    }
    else if (++self->idle_ticks > MOST_IDLE_TICKS) {
        set_timer(self, false);
    }
    errno = saved;
    mt_leave();
}

static void resume_sample(void *self)
{
    finish_sample(self, mt_thread.account, NULL);
}

void mt_cpu_resume(void)
{
    sampler *self = pthread_getspecific(own_sampler);
    mt_account *account = mt_thread.account;
    if (self && mt_enter()) {
        if (account && account == self->waiting_account && account->capture.is_timed) {
            mt_on_side_stack(resume_sample, self);
        }
        mt_leave();
    }
}

static void end_sampler(void *ending)
{
    sampler *self = ending;
    timer_delete(self->timer);
    free(self);
}

static void make_key(void)
{
    has_key = !pthread_key_create(&own_sampler, end_sampler);
}

/* The threads of httpd's workers block nearly every signal. */
static sampler *make_sampler(void)
{
    sampler *self = calloc(1, sizeof *self);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = TICK_SIGNAL};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    if (!self || timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &self->timer)) {
        free(self);
        return NULL;
    }
    if (pthread_setspecific(own_sampler, self)) {
        end_sampler(self);
        return NULL;
    }
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, TICK_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    return self;
}

/* An application may take the signal for itself at any time. The timer then stops at the end of
 * that request. Our handler blocks all other signals, since their handlers may never return. */
static bool take_signal(void)
{
    struct sigaction ours = {.sa_sigaction = handle_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigaction now;
    sigfillset(&ours.sa_mask);
    return !sigaction(TICK_SIGNAL, NULL, &now) &&
           (now.sa_sigaction == handle_signal ||
            (now.sa_handler == SIG_DFL && !sigaction(TICK_SIGNAL, &ours, NULL)));
}

static bool start_sampler(void)
{
    pthread_once(&once, make_key);
    if (!has_key) {
        return false;
    }
    sampler *self = pthread_getspecific(own_sampler);
    self = self ? self : make_sampler();
    if (!self) {
        return false;
    }
    bool may_run = take_signal();
    if (self->is_running != may_run) {
        set_timer(self, may_run);
    }
    self->idle_ticks = 0;
    self->waiting_account = NULL;
    return self->is_running;
}

bool mt_cpu_begin(void)
{
    int saved = errno;
    bool is_running = start_sampler();
    errno = saved;
    return is_running;
}

void mt_cpu_end(mt_account *account)
{
    sampler *self = pthread_getspecific(own_sampler);
    if (self && self->waiting_account == account) {
        self->calls.reader = NULL; /* its script has ended */
        finish_sample(self, account, NULL);
    }
    if (self && self->is_running && !take_signal()) {
        set_timer(self, false);
    }
}

void mt_cpu_restart(void)
{
    if (has_key) {
        free(pthread_getspecific(own_sampler));
        pthread_setspecific(own_sampler, NULL);
    }
}
