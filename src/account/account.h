/* A request's account, and the thread that charges it.
 *
 * The probes charge whichever account their thread is bound to. An account is bound to one thread
 * at a time, so its meter needs no lock. Accounts are never freed: a binding that goes stale can
 * miscount, but cannot crash. */
#ifndef MEMTRACK_ACCOUNT_ACCOUNT_H
#define MEMTRACK_ACCOUNT_ACCOUNT_H

#include "account/capture_state.h"
#include "base/inspection.h"
#include "base/orders.h"

/* A running request publishes its size each time that has grown by max(this, size / 16). That costs
 * a reading of the process's size, about 1 % of the cost of touching so many new pages. */
#define MT_ALARM_STEP_BYTES MT_MIB

/* The programs that a request has started. */
typedef struct {
    int64_t peak_bytes;   /* of the largest that it has waited for, where that can be told */
    int64_t forked_bytes; /* the worker's size when the request forked it, or 0 */
    bool has_spawned;
    uint8_t latest;  /* an index into `pids` */
    int32_t pids[3]; /* the latest that fork or posix_spawn returned */
} mt_programs;

typedef struct {
    /* The request's own pool, for the wrappers' fast path; NULL while it is being sampled. The
     * fields which that path updates follow in the same cache line. */
    const void *quick_pool;

    /* Held now. Neither goes below zero, so freeing older memory hides no later peak. */
    int64_t heap_held;
    int64_t other_held;         /* pools, buckets and mappings */
    int64_t peak_bytes;         /* since a trace last marked it; see mt_meter_peak */
    int64_t earlier_peak_bytes; /* before that */
    int64_t alarm_bytes;        /* a peak above this calls mt_account_events.grew */

    int64_t pool_bytes, pool_calls; /* bytes that its own pool tree has taken so far */
    int64_t heap_bytes, heap_calls;
    int64_t pool_freed_bytes, pool_peak_bytes;
    int64_t connection_bytes, bucket_held, mapped_held;
    int64_t grows, releases;
    int64_t hooked_objects;  /* that an interpreter made while its allocator was hooked */
    int64_t hooked_bytes;    /* of those, where malloc did not see them */
    int64_t resized_bytes;   /* the former size of older blocks that it has resized */
    int64_t loaded_bytes;    /* the part of its peak that is start-up; see runtime/loading.h */
    int64_t last_step_bytes; /* its peak at the last alarm */

    /* An interpreter's chunks stay out of the peak, which takes its own exact figure instead. */
    int64_t interpreter_mapped;
    bool is_exhausted;   /* the interpreter ended it at its memory limit */
    bool is_inspectable; /* it ran in an interpreter whose objects can be inspected */
    bool wants_objects;  /* it has turned on the hook on new objects */

    mt_programs programs;
} mt_meter;

typedef struct mt_account {
    mt_meter meter;
    mt_owner owner;
    uint16_t thread; /* the number of the one that opened it */
    mt_orders orders;
    mt_capture capture;
    uintptr_t moving_start; /* the block that realloc is at work on */
    size_t moving_bytes;
    struct mt_spans *spans; /* an agent's, or NULL; it passes to the account's next request */
} mt_account;

/* Initial-exec, so that a probe reaches it without a call. Other libraries share the small
 * reserve that this comes from: it must stay within 64 bytes. */
typedef struct {
    mt_account *account;
    int64_t countdown; /* heap bytes until the next sample */
    int64_t interval;  /* the mean with which that was drawn; 0 in a new thread */
    uint64_t random;
    void *ended;     /* requests whose pools are going, for mt_account_events.pool_gone */
    void *spare;     /* an account for its next request */
    uint16_t number; /* in the order in which threads first opened an account; 0 before */
    bool is_inside;
} mt_thread_state;

_Static_assert(sizeof(mt_thread_state) <= 64, "the static TLS reserve is small");

extern __thread mt_thread_state mt_thread __attribute__((tls_model("initial-exec")));

/* Callbacks from the probes to httpd's side or the agent, which they do not link to. */
typedef struct {
    void (*grew)(mt_account *account); /* on a side stack, between mt_enter and mt_leave */
    void (*pool_gone)(void);           /* a pool was released, and mt_thread.ended is set */

    /* All are called between mt_enter and mt_leave. At a request's end, the first passes on each
     * sample. The second, or NULL, says how full the queue is that takes them, in percent. */
    void (*sampled)(const mt_sample *sample);
    int (*queue_percent)(void);
    /* Optional. Called inside a wrapper for a sampled block that is a copy of `text`. It may write
     * the sample's `string` to `label`. */
    void (*describe)(const char *text, size_t length, bool shows_content,
                     char label[MT_LABEL_SIZE]);
    /* Or NULL, and then nothing is inspected. It may be called on a thread of its own. */
    void (*inspected)(const mt_inspection_part *part);
} mt_account_events;

/* Hidden, so that the fast paths address them directly. */
#pragma GCC visibility push(hidden)
extern mt_ledger mt_the_ledger;
extern mt_owner mt_background; /* holds what is allocated outside any recorded request */
extern mt_account_events mt_events;
extern const volatile bool *mt_is_worker;
#pragma GCC visibility pop

/* Once in each child, while it has one thread. Returns false if the kernel cannot mark forked
 * processes, which makes it unsafe to rebind anything. */
bool mt_accounts_start(const mt_account_events *events);

/* In a process that a worker has forked, while it has one thread. */
void mt_accounts_restart(const mt_account_events *events);

/* From now on this process is inert, as a fork is. */
void mt_accounts_stop(void);

/* Whether a worker has forked this process, and it has not restarted. */
bool mt_is_forked(void);

/* Zeroes an MT_LARGE variable, and gives its pages back. */
void mt_wipe(void *variable, size_t size);

/* Uses as much of the caller's stack as a wrapper can need, and more. Ruby turns an overflow of the
 * stack into an exception by jumping out of its signal handler, and this makes that happen before
 * a wrapper has changed anything. */
void mt_probe_stack(void);

/* The same, but deeper than mt_enter reaches from any function that a wrapper calls. */
void mt_probe_stack_deeply(void);

/* There is no probe while `is_fatal` says that an overflow would end the process, since the probe
 * could only cause one. Any thread may call it, inside malloc. NULL removes it. */
void mt_skip_stack_probes_while(int (*is_fatal)(void));

/* Whatever takes a lock or writes shared memory does so between these. mt_enter refuses when it
 * has interrupted such code, from a signal handler or through malloc, and in a forked process,
 * where a lock's holder may be gone. */
static inline bool mt_enter(void)
{
    if (MT_UNLIKELY(mt_thread.is_inside || !*mt_is_worker)) {
        return false;
    }
    mt_probe_stack();
    mt_thread.is_inside = true;
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static inline void mt_leave(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    mt_thread.is_inside = false;
}

/* Where no wrapper can be running on this thread, as at a request's edges. If one seems to be, a
 * signal handler has jumped out of it, and this gives up what it held. */
void mt_recover_from_jump(void);

/* Both, together with the lock of mt_the_ledger. */
bool mt_enter_ledger(void);
void mt_leave_ledger(void);

/* Draws this thread's next gap between heap samples. */
void mt_restart_countdown(int64_t interval);

/* The ledger's sampling interval for this thread, in bytes. An order for a smaller one is ignored
 * while the ledger is so full that it has raised its own. */
static inline int64_t mt_ledger_interval(void)
{
    int64_t usual = MT_LOAD(mt_the_ledger.interval);
    int64_t finer = mt_thread.account ? mt_thread.account->orders.ledger_interval : 0;
    int64_t observed = MT_LOAD(mt_the_ledger.observed_interval);
    if (MT_UNLIKELY(observed) && mt_thread.account) {
        finer = finer ? mt_min(finer, observed) : observed;
    }
    return finer >= MT_KIB && finer < usual && usual == MT_LEDGER_INTERVAL ? finer : usual;
}

/* Who holds what this thread allocates now. */
static inline mt_owner *mt_current_owner(void)
{
    return mt_thread.account ? &mt_thread.account->owner : &mt_background;
}

/* NULL unless this thread is bound to a request that is being sampled. */
static inline mt_capture *mt_thread_capture(void)
{
    mt_account *account = mt_thread.account;
    return account && account->capture.interval ? &account->capture : NULL;
}

static inline int64_t mt_meter_held(const mt_meter *meter)
{
    return meter->heap_held + meter->other_held;
}

static inline int64_t mt_meter_peak(const mt_meter *meter)
{
    return mt_max(meter->peak_bytes, meter->earlier_peak_bytes);
}

/* Without what it has loaded for the whole worker. */
static inline int64_t mt_meter_own_peak(const mt_meter *meter)
{
    return mt_meter_peak(meter) - meter->loaded_bytes;
}

static inline int64_t mt_meter_pool_held(const mt_meter *meter)
{
    return meter->pool_bytes - meter->pool_freed_bytes;
}

/* Calls mt_events.grew, and sets the next alarm. */
void mt_account_alarm(mt_account *account);

static inline void mt_account_reach(mt_account *account, int64_t bytes)
{
    if (bytes > account->meter.peak_bytes) {
        account->meter.peak_bytes = bytes;
        if (MT_UNLIKELY(bytes > account->meter.alarm_bytes)) {
            mt_account_alarm(account);
        }
    }
}

/* For memory other than heap. */
static inline void mt_account_take(mt_account *account, int64_t bytes)
{
    account->meter.other_held += bytes;
    mt_account_reach(account, mt_meter_held(&account->meter));
}

static inline void mt_account_give_back(mt_account *account, int64_t bytes)
{
    account->meter.other_held = mt_max(account->meter.other_held - bytes, 0);
}

/* The peak so far, counting an interpreter's chunks since its own figure comes only at the end. */
static inline int64_t mt_meter_running_bytes(const mt_meter *meter)
{
    return mt_max(mt_meter_peak(meter), mt_meter_held(meter) + meter->interpreter_mapped);
}

/* Clears the meter. The owner is empty already. */
void mt_account_open(mt_account *account);

/* Count a call that takes memory from the kernel or returns it, if a request is bound. */
void mt_count_grow(void);
void mt_count_release(void);

#endif
