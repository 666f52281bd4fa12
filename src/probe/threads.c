#include "probe/threads.h"

#include "account/capture.h"
#include "probe/rebind.h"

enum {
    /* A stack is megabytes of address space, mostly untouched. libc leaves this much of it in
     * memory even when the thread has ended, and only this is charged. */
    THREAD_BYTES = 16 << 10,
    MOST_STARTING = 128 /* created and not yet running; any more are not charged */
};

static struct {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
    int (*detach)(pthread_t);
    int (*join)(pthread_t, void **);
    int (*try_join)(pthread_t, void **);
    int (*timed_join)(pthread_t, void **, const struct timespec *);
} real;

/* A new thread's ledger entry is keyed by the address of one of these until the thread runs. Its
 * creator cannot read the pthread_t back, since the thread may have freed that memory by then.
 * These are not from malloc, because freeing one would give each thread an arena. */
typedef struct {
    atomic_bool is_taken;
    bool is_detached;
    void *(*run)(void *);
    void *argument;
    uint64_t for_watcher;
} start;

MT_LARGE start mt_starting_threads[MOST_STARTING];

static mt_thread_watcher watcher;

void mt_threads_watch(mt_thread_watcher given)
{
    watcher = given;
}

/* A thread's two keys in the ledger. A pthread_t is an aligned address, and no block, pool or file
 * uses these offsets from one. */
static uintptr_t charge_of(pthread_t thread)
{
    return thread + 3;
}

static uintptr_t mark_of(pthread_t thread)
{
    return thread + 5;
}

static void credit(pthread_t thread)
{
    mt_capture_free(charge_of(thread));
    mt_capture_free(mark_of(thread));
}

/* A thread is released once it has both ended and been detached, in either order. The first event
 * leaves an entry of weight 0 as a marker, and the second removes both entries. */
static void end_or_detach(pthread_t thread)
{
    if (!mt_enter_ledger()) {
        return;
    }
    bool is_second = mt_ledger_holds(&mt_the_ledger, mark_of(thread));
    if (is_second) {
        mt_ledger_remove(&mt_the_ledger, charge_of(thread), NULL);
        mt_ledger_remove(&mt_the_ledger, mark_of(thread), NULL);
    }
    else {
        mt_ledger_add(&mt_the_ledger, &mt_background, MT_KEPT_MAPPED, mark_of(thread), 0);
    }
    mt_leave_ledger();
}

static void end_thread(void *unused)
{
    end_or_detach(pthread_self());
}

static void take_over(start *from)
{
    pthread_t self = pthread_self();
    if (mt_enter_ledger()) {
        mt_ledger_remove(&mt_the_ledger, charge_of(self), NULL); /* if a join went unseen */
        mt_ledger_move(&mt_the_ledger, (uintptr_t)from, charge_of(self));
        mt_leave_ledger();
    }
    if (from->is_detached) {
        mt_capture_free(mark_of(self));
        end_or_detach(self);
    }
    from->is_taken = false;
}

static void *run_thread(void *context)
{
    start *from = context;
    void *(*run)(void *) = from->run;
    void *argument = from->argument, *result;
    if (from->for_watcher) {
        watcher.in_new_thread(from->for_watcher);
    }
    take_over(from);
    pthread_cleanup_push(end_thread, NULL);
    result = run(argument);
    pthread_cleanup_pop(true);
    return result;
}

/* NULL if the thread is not to be charged. */
static start *charge(void)
{
    start *place = mt_starting_threads, *end = place + MOST_STARTING;
    if (!mt_thread.account || !mt_enter_ledger()) {
        return NULL;
    }
    while (place < end && atomic_exchange(&place->is_taken, true)) {
        place++;
    }
    if (place < end) {
        mt_ledger_add(&mt_the_ledger, mt_current_owner(), MT_KEPT_MAPPED, (uintptr_t)place,
                      THREAD_BYTES);
    }
    mt_leave_ledger();
    mt_capture *capture = mt_thread_capture();
    if (place < end && capture && mt_capture_picks(capture, THREAD_BYTES)) {
        mt_capture_pick(capture, MT_MAPPING, THREAD_BYTES, NULL, (uintptr_t)place, true);
    }
    return place < end ? place : NULL;
}

static int wrap_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                       void *argument)
{
    start *place = charge();
    if (!place) {
        return real.create(thread, attributes, run, argument);
    }
    int state = PTHREAD_CREATE_JOINABLE;
    if (attributes) {
        pthread_attr_getdetachstate(attributes, &state);
    }
    place->is_detached = state == PTHREAD_CREATE_DETACHED;
    place->run = run;
    place->argument = argument;
    place->for_watcher = watcher.in_creator ? watcher.in_creator() : 0;
    int error = real.create(thread, attributes, run_thread, place);
    if (error) {
        mt_capture_free((uintptr_t)place);
        place->is_taken = false;
    }
    return error;
}

/* Before the real call, after which another thread may be given the same address. */
static int wrap_detach(pthread_t thread)
{
    end_or_detach(thread);
    return real.detach(thread);
}

/* A join is known only after the real call. A new thread that has been given the same address
 * meanwhile loses its charge. */
static int joined(pthread_t thread, int error)
{
    if (!error) {
        credit(thread);
    }
    return error;
}

static int wrap_join(pthread_t thread, void **result)
{
    return joined(thread, real.join(thread, result));
}

static int wrap_try_join(pthread_t thread, void **result)
{
    return joined(thread, real.try_join(thread, result));
}

static int wrap_timed_join(pthread_t thread, void **result, const struct timespec *deadline)
{
    return joined(thread, real.timed_join(thread, result, deadline));
}

const char *mt_threads_bind(void)
{
    enum { CALLERS = MT_FROM_ANY & ~MT_FROM_ALLOCATOR };
    static const mt_binding functions[] = {
        {"pthread_create", wrap_create, &real.create, CALLERS},
        {"pthread_detach", wrap_detach, &real.detach, CALLERS},
        {"pthread_join", wrap_join, &real.join, CALLERS},
        {"pthread_tryjoin_np", wrap_try_join, &real.try_join, CALLERS},
        {"pthread_timedjoin_np", wrap_timed_join, &real.timed_join, CALLERS}};
    return mt_rebind_add(functions, MT_COUNT_OF(functions));
}
